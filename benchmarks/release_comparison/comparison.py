"""Compare two recordings bit for bit."""

import json
import sys
from itertools import zip_longest

import numpy as np
import polars as pl

from release_comparison.subjects import SUBJECTS


def find_unequal_rows(old, new):
    """Return the indices at which two series of equal type and length differ in any bit."""
    if old.dtype.is_float():
        old_bits, new_bits = (
            series.fill_null(0).to_numpy().view(f"u{4 if old.dtype == pl.Float32 else 8}")
            for series in (old, new)
        )
        return np.flatnonzero((old_bits != new_bits) | (old.is_null() != new.is_null()).to_numpy())
    if old.dtype.is_nested():
        pairs = zip(old.to_list(), new.to_list(), strict=True)
        return np.flatnonzero([repr(old_item) != repr(new_item) for old_item, new_item in pairs])
    return old.ne_missing(new).arg_true().to_numpy()


def describe_change(old, new):
    """Return excerpts of two values around the first character at which they differ."""
    old, new = repr(old), repr(new)
    pairs = enumerate(zip_longest(old, new))
    offset = next((index for index, (left, right) in pairs if left != right), 0)
    excerpt = slice(max(offset - 40, 0), offset + 60)
    return f"{old[excerpt]} -> {new[excerpt]}"


def compare_frames(old, new):
    """Yield a description of each difference between two frames."""
    if old.columns != new.columns:
        yield f"columns {describe_change(old.columns, new.columns)}"
    if old.height != new.height:
        yield f"{old.height} rows -> {new.height} rows"
        return
    for name in (name for name in old.columns if name in new.columns):
        if old[name].dtype != new[name].dtype:
            yield f"column {name}: type {old[name].dtype} -> {new[name].dtype}"
        elif len(rows := find_unequal_rows(old[name], new[name])):
            row = int(rows[0])
            change = describe_change(*(frame[name].slice(row, 1).to_list() for frame in (old, new)))
            yield f"column {name}: {len(rows)} of {old.height} rows differ; row {row}: {change}"


def compare_files(old, new):
    """Yield a description of each difference between two recorded results."""
    if old.suffix != new.suffix:
        old_start, new_start = (
            path.read_text()[:80] if path.suffix == ".txt" else "a frame" for path in (old, new)
        )
        yield f"{old_start} -> {new_start}"
    elif old.suffix == ".arrow":
        yield from compare_frames(pl.read_ipc(old.read_bytes()), pl.read_ipc(new.read_bytes()))
    else:
        lines = zip_longest(*(path.read_bytes().decode().split("\n") for path in (old, new)))
        changes = [(number, *pair) for number, pair in enumerate(lines, 1) if pair[0] != pair[1]]
        if changes:
            number, *pair = changes[0]
            yield f"{len(changes)} lines differ; line {number}: {describe_change(*pair)}"


def compare_subject(old, new):
    """Yield a description of each difference between two recordings of one subject."""
    for directory in (old, new):
        if not (directory / "index.json").exists():
            yield f"{directory} is missing or incomplete"
            return
    old_index, new_index = (json.loads((path / "index.json").read_text()) for path in (old, new))
    for case in old_index | new_index:
        if case not in old_index or case not in new_index:
            yield f"{case}: only in {old if case in old_index else new}"
            continue
        for difference in compare_files(old / old_index[case], new / new_index[case]):
            yield f"{case}: {difference}"


def compare_recordings(old, new):
    """Print the differences for each subject that `new` has, and return the exit code."""
    subjects = [subject for subject in SUBJECTS if (new / subject).exists()]
    if not subjects:
        sys.exit(f"{new} holds no recording")
    difference_count = 0
    for subject in subjects:
        for difference in compare_subject(old / subject, new / subject):
            print(f"{subject}: {difference}")
            difference_count += 1
    print(f"{difference_count} differences in {', '.join(subjects)}")
    if skipped := [name for name in SUBJECTS if name not in subjects and (old / name).exists()]:
        print(f"not recorded in {new}, so not compared: {', '.join(skipped)}")
    return 1 if difference_count else 0
