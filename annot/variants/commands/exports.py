"""The exporter of a variant set as annotated VCF."""

from typing import BinaryIO

import polars as pl

from annot.store.parts import read_rows
from annot.store.snapshot import Snapshot, StoredObject
from annot.variants.declarations import EFFECT_COLUMNS
from annot.variants.vcf import write_vcf


def write_variants_vcf(snapshot: Snapshot, variant_set: StoredObject, file: BinaryIO) -> None:
    """Write the input lines of `variant_set` from `snapshot` to `file`, with effects in INFO."""
    info_fields = {
        "SPLICE_STATUS": ("String", "scored, ref_mismatch, unknown_contig or unsupported")
    }
    allele_values = [pl.col("status").str.replace(" ", "_")]
    for effect in EFFECT_COLUMNS:
        key, label = effect.upper(), effect.replace("_", " ")
        info_fields[key] = ("Float", f"Largest {label} in probability")
        info_fields[f"{key}_DISTANCE"] = ("Integer", f"Position of that {label}, less POS")
        allele_values += [pl.col(effect).round(4), pl.col(f"{effect}_distance")]
    record_values = [
        value.cast(pl.String).fill_null(".").str.join(",").alias(key)
        for key, value in zip(info_fields, allele_values, strict=True)
    ]
    info = pl.concat_str([pl.format(f"{key}={{}}", key) for key in info_fields], separator=";")
    info_by_line = (
        read_rows(snapshot, "variant_effects", variant_set.name)
        .filter(pl.col("alt") != ".")
        .group_by("line")
        .agg(record_values)
        .select("line", info=info)
    )
    lines = read_rows(snapshot, "vcf_lines", variant_set.name).join(
        info_by_line, on="line", how="left", maintain_order="left"
    )
    contigs = lines["text"].str.extract(r"^([^#\t][^\t]*)").drop_nulls().unique(maintain_order=True)
    write_vcf(lines["text", "info"].iter_rows(), info_fields, contigs, file)
