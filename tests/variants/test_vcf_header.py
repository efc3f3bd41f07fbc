"""The header that `write_vcf` generates for input that has none."""

import io

import pytest

from annot.variants.vcf import write_vcf


@pytest.mark.parametrize("extra_columns", ["", "\t.\t.\t.\tGT\t0/1\t1/1"])
def test_write_vcf_generates_header_with_one_name_per_column(extra_columns):
    lines = [("c\t5\t.\tA\tG" + extra_columns, "K=1")]
    write_vcf(lines, {"K": ("Float", "k")}, ["c"], output := io.BytesIO())
    first_line, *_, header, record = output.getvalue().decode().splitlines()
    assert first_line == "##fileformat=VCFv4.2"
    assert len(set(header.split("\t"))) == len(record.split("\t"))
