"""Stratified, grouped cross-validation folds, and stratified subsamples."""

import numpy as np
from numpy.typing import NDArray

from annot.errors import InputError
from annot.numeric.arrays import Int64Array


def assign_stratified_group_folds(
    classes: NDArray[np.integer],
    groups: NDArray | None,
    fold_count: int,
    rng: np.random.Generator,
) -> Int64Array:
    """Assign examples to folds that keep each group intact and the classes in proportion.

    The assignment is greedy: from the largest group down, each goes to the fold that has the
    smallest fraction of that group's classes so far.

    Args:
        classes: Each example's class index, from 0.
        groups: Each example's group id, or None to make each example a group.
        fold_count: The number of folds.
        rng: Orders groups of equal size.

    Returns:
        Each example's fold index.

    Raises:
        InputError: If some fold lacks a class.
    """
    group_indices = (
        np.arange(len(classes)) if groups is None else np.unique(groups, return_inverse=True)[1]
    )
    # Shape (groups, classes).
    counts = np.zeros((group_indices.max() + 1, classes.max() + 1))
    np.add.at(counts, (group_indices, classes), 1)
    fractions = counts / counts.sum(axis=0)
    shuffled_groups = rng.permutation(len(fractions))
    order = shuffled_groups[np.argsort(-fractions[shuffled_groups].max(axis=1), kind="stable")]

    # Python floats are faster than arrays this small, and are summed in the same order on any CPU.
    fold_fractions = [[0.0] * fractions.shape[1] for _ in range(fold_count)]
    fold_by_group = np.empty(len(fractions), np.int64)
    for group, group_fractions in zip(order.tolist(), fractions[order].tolist(), strict=True):
        loads = [sum(map(float.__mul__, totals, group_fractions)) for totals in fold_fractions]
        fold_by_group[group] = fold = loads.index(min(loads))
        fold_fractions[fold] = list(map(float.__add__, fold_fractions[fold], group_fractions))
    if not np.all(fold_fractions):
        unit = "examples" if groups is None else "groups (for sites, loci)"
        raise InputError(
            f"cannot put every class in each of {fold_count} folds: the rarest class has "
            f"{np.count_nonzero(counts, axis=0).min()} {unit}; give more data or fewer folds"
        )
    return fold_by_group[group_indices]


def count_groups_per_class(classes: NDArray[np.integer], groups: NDArray) -> list[int]:
    """Count the distinct `groups` of each class that occurs in `classes`, in class order."""
    return [len(np.unique(groups[classes == class_index])) for class_index in np.unique(classes)]


def draw_stratified_subsample(
    classes: NDArray[np.integer], fraction: float, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Sample the same fraction of each class, without replacement.

    Args:
        classes: Each example's class index, from 0.
        fraction: The fraction to draw. Counts round half up, so 0.5 or more keeps every class.
        rng: The random generator.

    Returns:
        A mask of the sampled examples.
    """
    is_sampled = np.zeros(len(classes), np.bool_)
    for class_index in range(classes.max() + 1):
        members = rng.permutation(np.flatnonzero(classes == class_index))
        is_sampled[members[: int(fraction * len(members) + 0.5)]] = True
    return is_sampled
