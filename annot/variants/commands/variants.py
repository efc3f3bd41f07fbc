"""`annot variants`, which stores the effects of a VCF file's alleles on splice sites."""

import logging

import polars as pl

from annot.commands import CommandContext
from annot.commands.sources import create_run
from annot.errors import InputError, format_count, format_names
from annot.parallel import limit_blas_threads
from annot.splicing.commands.scans import read_inference_inputs
from annot.store.parts import add_missing_columns
from annot.store.staging import open_staging
from annot.variants.declarations import VARIANT_SET, AlleleStatus, Variants, VariantSetSummary
from annot.variants.effects import compute_variant_effects
from annot.variants.vcf import read_vcf

logger = logging.getLogger(__name__)


def run_variants(command: Variants, context: CommandContext) -> pl.DataFrame:
    """Score and store the alleles of `command` in `context`, and return their `variant_effects`."""
    run = create_run(command)
    inputs = read_inference_inputs(context.layout, command.model, command.genome)
    if command.vcf.suffix.lower() == ".bcf":
        raise InputError(f"{command.vcf} is BCF; convert it to VCF with `bcftools view`")
    with open_staging(context.layout, run, VARIANT_SET) as staging, limit_blas_threads():
        lines, alleles = read_vcf(command.vcf)
        effects, sites = compute_variant_effects(
            inputs.model,
            inputs.genome,
            alleles,
            command.distance,
            context.executor,
            context.progress,
        )
        effects = add_missing_columns(
            "variant_effects", effects, variants=command.name, genome=command.genome
        )
        staging.write("variant_effects", effects)
        staging.write("variant_sites", add_missing_columns("variant_sites", sites))
        staging.write("vcf_lines", lines)
        status_counts = dict(effects["status"].value_counts().sort("status").rows())
        summary = VariantSetSummary(alleles=effects.height, status_counts=status_counts)
        staging.commit(summary, inputs.sources)
    _warn_about_unscored_alleles(effects)
    logger.info(
        "variants %r: %s scored", command.name, format_count(summary.scored_count, "allele")
    )
    return effects


def _warn_about_unscored_alleles(effects: pl.DataFrame) -> None:
    """Log one warning per status, with the first few alleles and their line numbers."""
    unscored = effects.filter(pl.col("status") != AlleleStatus.SCORED)
    location = pl.format("line {}: {}", "line", pl.col("alt").str.head(12))
    for (status,), alleles in unscored.group_by("status", maintain_order=True):
        logger.warning(
            "%s not scored (%s): %s",
            format_count(alleles.height, "allele"),
            status,
            format_names(alleles.select(location).to_series()),
        )
