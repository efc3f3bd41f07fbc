"""The labelled examples of `annot load sequences`, built from FASTA files, a table or shuffles."""

import logging
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from annot.datasets.labels import LabelOptions, build_where_mask, label_examples, normalize_labels
from annot.errors import InputError, UsageError, format_count, format_names
from annot.io.columns import deduplicate_names, resolve_column
from annot.parallel.seeds import create_rng
from annot.sequences import readers
from annot.sequences.declarations import LoadSequences
from annot.sequences.positional import SITE_KIND_BY_DINUCLEOTIDE, find_shared_splice_sites

logger = logging.getLogger(__name__)

_NON_TARGET_LABEL = "other"
_SHUFFLED_LABEL = "shuffled"
# Fewer sequences may share a GT or an AG by chance.
_MIN_SEQUENCES_TO_INFER_SITE = 20


class SpliceSite(NamedTuple):
    """The 1-based `position` of the GT or AG in every window, and its `kind`: donor or acceptor."""

    position: int
    kind: str


def read_examples(
    command: LoadSequences, label_options: LabelOptions
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Read and label the input sequences.

    Args:
        command: Gives the files, the sequence column and the target.
        label_options: Says how to interpret a table's other columns.

    Returns:
        The examples (`example`, `sequence`, `label`, `positive` and `group_id`), and the table's
        other columns for the same rows. FASTA files have no other columns.
    """
    if command.file and not readers.is_fasta(command.file):
        return _read_table_examples(command.file, command, label_options)
    if label_options != LabelOptions() or command.target or command.sequence_column:
        raise UsageError("FASTA has no columns to label, group or filter by; give a table")
    return _read_fasta_examples(command), pl.DataFrame()


def _read_fasta_examples(command: LoadSequences) -> pl.DataFrame:
    """Read one unlabelled FASTA file, or the files of the positive and the negative class."""
    labelled_paths = [(path, "positive") for path in command.positive]
    labelled_paths += [(path, "negative") for path in command.negative]
    examples = pl.concat(
        readers.read_fasta_records(path).with_columns(label=pl.lit(label, pl.String))
        for path, label in ([(command.file, None)] if command.file else labelled_paths)
    )
    if examples["example"].is_duplicated().any():
        examples = examples.with_columns(
            example=deduplicate_names(examples["label"] + ":" + examples["example"])
        )
    if command.negative:
        label_counts = examples.group_by("sequence").agg(pl.col("label").n_unique())["label"]
        if (label_counts > 1).all():
            raise InputError("the positive and the negative files contain the same sequences")
    return examples.with_columns(positive=pl.col("label") == "positive", group_id="example")


def _read_table_examples(
    path: Path, command: LoadSequences, label_options: LabelOptions
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the examples of a table, and its other columns for the same rows."""
    if (command.target or label_options.positive_label is not None) and label_options.label is None:
        raise UsageError("specify the column of class labels with --label")
    if command.target and label_options.positive_label is not None:
        raise UsageError("--target defines the positive class; omit --positive-label")
    rows, metadata = readers.read_sequence_table(
        path, label_options.columns, command.sequence_column
    )
    metadata = metadata if metadata.width else pl.DataFrame({"row": rows["example"]})
    where_mask = build_where_mask(metadata, label_options.where, path)
    rows, metadata = rows.filter(where_mask), metadata.filter(where_mask)
    rows = rows.with_columns(readers.normalize_table_sequences(rows, path))
    if not rows["sequence"].count():
        raise InputError(f"{path} has no sequences")

    # The stored attributes keep the table's labels, even if a target replaces them for training.
    relabelled_metadata = metadata
    is_included = rows["sequence"].is_not_null()
    if label_options.label:
        labels = metadata[resolve_column(label_options.label, metadata.columns, path)]
        if (target := _match_target(labels, command)) is not None:
            target_label, is_target = target
            binary_labels = is_target.replace_strict(
                {True: target_label, False: None if command.shuffles else _NON_TARGET_LABEL},
                return_dtype=pl.String,
            )
            relabelled_metadata = metadata.with_columns(binary_labels.alias(labels.name))
            label_options = replace(label_options, positive_label=target_label)
            if command.shuffles:
                is_included &= is_target.fill_null(False)
            else:
                # A sequence that is listed for the target and for another label is not a negative.
                target_sequences = rows["sequence"].filter(is_target).implode()
                is_included &= is_target.fill_null(True) | ~rows["sequence"].is_in(target_sequences)
        elif command.shuffles and normalize_labels(labels).drop_nulls().n_unique() > 1:
            raise UsageError("--shuffles needs one class; choose it with --target or --where")
    rows = rows.filter(is_included)
    examples = label_examples(
        deduplicate_names(rows["example"]),
        relabelled_metadata.filter(is_included),
        label_options,
        path,
    )
    return examples.with_columns(rows["sequence"]), metadata.filter(is_included)


def _match_target(labels: pl.Series, command: LoadSequences) -> tuple[str, pl.Series] | None:
    """Return the positive class's label and row mask, or None unless the task is one-vs-rest."""
    keys, positive_label = normalize_labels(labels), command.positive_label
    if command.target:
        words = normalize_labels(pl.Series(command.target)).to_list()
        patterns = [rf"(^|\W){pl.escape_regex(word)}($|\W)" for word in words]
        target_label, is_target = command.target[0].strip(), keys.str.contains("|".join(patterns))
        is_target &= ~keys.str.contains(rf"\b(no|non|not)({'|'.join(patterns)})")
    elif positive_label is not None and (keys.drop_nulls().n_unique() > 2 or command.shuffles):
        patterns = [f"^{pl.escape_regex(normalize_labels(pl.Series([positive_label]))[0])}$"]
        target_label, is_target = positive_label.strip(), keys.str.contains(patterns[0])
    else:
        return None
    for requested_text, pattern in zip(command.target or [target_label], patterns, strict=True):
        if not (re.search(r"\S", requested_text) and keys.str.contains(pattern).any()):
            labels_by_frequency = labels.drop_nulls().value_counts(sort=True).to_series()
            raise InputError(
                f"no value of {labels.name!r} matches {requested_text!r}; the most frequent are "
                f"{format_names(labels_by_frequency)}"
            )
    matched_labels = labels.filter(is_target).unique(maintain_order=True)
    logger.info(
        "%r matches %s: %s",
        target_label,
        format_count(len(matched_labels), "label"),
        format_names(matched_labels, 20),
    )
    is_reserved = target_label.lower() in (_NON_TARGET_LABEL, _SHUFFLED_LABEL)
    return ("target" if is_reserved else target_label), is_target


def find_splice_site(sequences: pl.Series, command: LoadSequences) -> SpliceSite | None:
    """Find the splice site that all sequences are windows around.

    Args:
        sequences: The examples' bases.
        command: Its `site` gives the position. Without it, the position is inferred if there are
            enough sequences, no shuffles, and exactly one shared GT or AG.

    Returns:
        The site, or None if the sequences are not splice windows.

    Raises:
        InputError: If the sequences do not share a GT or an AG at the requested position.
        UsageError: If both a site and shuffles are requested.
    """
    offsets = find_shared_splice_sites(sequences)
    if command.site is not None:
        if command.shuffles:
            raise UsageError("--shuffles cannot be used with --site: a shuffle would move the site")
        offset = int(command.site) - 1
        if offset not in offsets:
            raise InputError(
                "the sequences do not all have the same length and a GT or an AG at position "
                f"{command.site}" + (f"; they do at {offsets[0] + 1}" if offsets else "")
            )
    elif len(offsets) != 1 or len(sequences) < _MIN_SEQUENCES_TO_INFER_SITE or command.shuffles:
        return None
    else:
        (offset,) = offsets
    return SpliceSite(offset + 1, SITE_KIND_BY_DINUCLEOTIDE[sequences[0][offset : offset + 2]])


def append_shuffles(examples: pl.DataFrame, shuffle_count: int, seed: int) -> pl.DataFrame:
    """Make all examples positive, and append dinucleotide-preserving shuffles as negatives.

    Args:
        examples: The examples of one class.
        shuffle_count: The number of shuffles of each example.
        seed: The random seed.

    Returns:
        The originals followed by the shuffles. A shuffle has the group of its original.
    """
    from annot.sequences.shuffling import shuffle_dinucleotides

    positive_label = examples["label"].drop_nulls().first() or "positive"
    originals = examples.with_columns(label=pl.lit(positive_label), positive=True)
    shuffles = [
        originals.with_columns(
            shuffle_dinucleotides(originals["sequence"], create_rng(seed, index)),
            example=pl.col("example") + f" shuffled {index + 1}",
            label=pl.lit(_SHUFFLED_LABEL),
            positive=False,
        )
        for index in range(shuffle_count)
    ]
    combined = pl.concat([originals, *shuffles])
    return combined.with_columns(deduplicate_names(combined["example"]))
