"""Delimited text and workbooks as tables of text."""

import random
from dataclasses import replace
from itertools import chain

import pytest

from annot.io import rows as row_readers
from annot.io import text
from annot.io.columns import create_header_predicate
from annot.io.tables import open_table
from tests.support.file_variants import (
    SEEDS,
    encode_table_randomly,
    make_random_name,
    shrink_table_batches,
)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    shrink_table_batches(monkeypatch)


def test_open_table_reads_random_dialects(write_file):
    for rng in map(random.Random, SEEDS):
        header = ["sample", *(make_random_name(rng, index) for index in range(rng.randint(1, 6)))]
        rows = [
            [
                f"s{index}",
                *(make_random_name(rng, index) if rng.random() < 0.8 else "" for _ in header[1:]),
            ]
            for index in range(rng.randint(2, 40))
        ]
        file = write_file("t", encode_table_randomly(rng, [header, *rows]))
        frame = open_table(file, create_header_predicate(header[-1:])).to_frame()
        assert [frame.columns, *map(list, frame.fill_null("").rows())] == [header, *rows]


@pytest.mark.parametrize(
    "inserted_line", ["", '"x"\t"y"', '"a\nb"\tc', "# note", "id\tname", "short", "\t"]
)
def test_iter_batches_vectorized_equals_row_by_row(write_file, monkeypatch, inserted_line):
    monkeypatch.setattr(text, "_READ_BUFFER_BYTES", 32)
    monkeypatch.setattr(row_readers, "_BYTES_PER_BATCH", 32)
    lines = [f"s{index}\t{index}" for index in range(60)]
    file = write_file(
        "t", "\n".join(["title", "", "id\tname", *lines[:40], inserted_line, *lines[40:]])
    )
    vectorized, row_by_row = (
        [(list(numbers), cells.to_list()) for numbers, cells in table.iter_batches(pad=True)]
        for table in (open_table(file), replace(open_table(file), first_data_line=None))
    )
    assert len(vectorized) > len(row_by_row) == 1
    assert [[*chain(*field)] for field in zip(*vectorized, strict=True)] == [*row_by_row[0]]
