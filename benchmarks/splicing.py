"""Measure the splice model's accuracy, calibration and CPU time on a held-out region.

    python benchmarks/splicing.py FASTA GFF3 --train REGION... --test REGION... [--audit]

The model is trained on the first regions, and scores every GT and AG of the second. With `--audit`,
one end of 2% of the introns is first shifted to a false site nearby, and the script reports how
many of those introns `annot audit` ranks at the top.
"""

import logging
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score, roc_curve
from timing import create_parser, parse_and_pin

import annot

MAX_SHIFT = 30
# Exon bases read on each side of an intron: enough for a dinucleotide at the largest shift.
FLANK_LENGTH = MAX_SHIFT + 2
# A transcript keeps its introns if a shift would bring two of its boundaries closer than this.
MIN_BOUNDARY_DISTANCE = 10
SCORE_QUERY = """
    select annotated, probability from site_scores where kind = ? and dinucleotide != 'GC'
"""
INTRON_QUERY = f"""
    select contig, start_pos, end_pos, strand,
        bases(genome, contig, start_pos - {FLANK_LENGTH}, end_pos + {FLANK_LENGTH}, strand)
    from introns where motif = 'GT-AG'
"""
TRANSCRIPT_QUERY = """
    select contig, strand, start_pos, end_pos, intron_starts, intron_ends from transcripts
"""


def measure_cpu_seconds(function: Callable, *args, **kwargs) -> float:
    """Return the CPU time of `function(*args, **kwargs)`, summed over this process's threads."""
    start_time = time.process_time()
    function(*args, **kwargs)
    return time.process_time() - start_time


def print_site_accuracy(workspace: annot.Workspace, kind: str) -> None:
    """Print the accuracy and calibration of the scores in `workspace` for sites of `kind`."""
    scores = workspace.sql(SCORE_QUERY, [kind])
    is_annotated, probabilities = (column.to_numpy() for column in scores)
    false_positive_rates, true_positive_rates, _ = roc_curve(is_annotated, probabilities)
    sensitivity = np.interp(0.01, false_positive_rates, true_positive_rates)
    annotated_shares = [
        is_annotated[np.abs(probabilities - bin_center) < 0.05].mean() for bin_center in (0.5, 0.9)
    ]
    print(
        f"{kind}: average precision {average_precision_score(is_annotated, probabilities):.3f}; "
        f"sensitivity at 1% false positives {sensitivity:.2f}; "
        f"share annotated at probabilities 0.5 and 0.9: {np.round(annotated_shares, 3)}"
    )


def evaluate_scan(
    workspace: annot.Workspace, training_regions: list[str], test_regions: list[str]
) -> None:
    """Train on `training_regions`, scan `test_regions`, and print the CPU times and accuracy."""
    sources = {"model": "model", "genome": "genome"}
    # Compile and load the kernels.
    workspace.train("model", genome="genome", region=training_regions)
    first_contig = training_regions[0].partition(":")[0]
    workspace.scan("scan", region=f"{first_contig}:1-1000", **sources)
    seconds = measure_cpu_seconds(
        workspace.train, "model", genome="genome", region=training_regions
    )
    print(f"train: {seconds:.0f} s")
    for min_probability in (0.01, 0):
        seconds = measure_cpu_seconds(
            workspace.scan, "scan", region=test_regions, min_probability=min_probability, **sources
        )
        row_count = workspace.sql("select count(*) from site_scores").item()
        print(f"scan with min_probability {min_probability}: {seconds:.1f} s, {row_count:,} rows")
    spans = workspace.sql("select max(position) - min(position) from site_scores group by contig")
    print(f"{spans.to_series().sum():,} bases")
    for kind in ("donor", "acceptor"):
        print_site_accuracy(workspace, kind)


def draw_intron_shifts(workspace: annot.Workspace) -> dict[tuple, tuple[int, int]]:
    """Shift one end of a random 2% of the GT-AG introns in `workspace` to a nearby GT or AG.

    Returns:
        The new start and end of each shifted intron, by its contig, start, end and strand.
    """
    rng = np.random.default_rng(0)
    introns = workspace.sql(INTRON_QUERY).drop_nulls()
    sampled_introns = introns[rng.permutation(introns.height)[: introns.height // 50]]
    shifts = {}
    for contig, start, end, strand, bases in sampled_introns.rows():
        is_donor = rng.random() < 0.5
        site_index = FLANK_LENGTH if is_donor else len(bases) - FLANK_LENGTH - 2
        dinucleotide = "GT" if is_donor else "AG"
        offsets = [
            offset
            for offset in range(-MAX_SHIFT, MAX_SHIFT + 1)
            if offset and bases.startswith(dinucleotide, site_index + offset)
        ]
        if not offsets:
            continue
        shift = int(rng.choice(offsets)) * (1 if strand == "+" else -1)
        shifts_start = is_donor == (strand == "+")
        new_span = (start + shift, end) if shifts_start else (start, end + shift)
        shifts[contig, start, end, strand] = new_span
    return shifts


def write_shifted_annotation(workspace: annot.Workspace, path: Path) -> set[tuple[str, int, int]]:
    """Write the exons of `workspace` to the GFF3 file `path`, with some introns shifted.

    Returns:
        The contig, new start and new end of each shifted intron.
    """
    shifts = draw_intron_shifts(workspace)
    shifted_introns = set()
    with path.open("w") as output:
        for index, transcript in enumerate(workspace.sql(TRANSCRIPT_QUERY).rows()):
            contig, strand, start, end, intron_starts, intron_ends = transcript
            original_spans = list(zip(intron_starts, intron_ends, strict=True))
            spans = [shifts.get((contig, *span, strand), span) for span in original_spans]
            # Consecutive pairs of boundaries are the positions just outside each exon.
            boundaries = [start - 1, *np.ravel(spans).astype(int), end + 1]
            if min(np.diff(boundaries)) < MIN_BOUNDARY_DISTANCE:
                boundaries = [start - 1, *np.ravel(original_spans).astype(int), end + 1]
            else:
                shifted_introns |= {(contig, *span) for span in set(spans) - set(original_spans)}
            for before, after in zip(boundaries[::2], boundaries[1::2], strict=True):
                fields = contig, ".", "exon", before + 1, after - 1, ".", strand, "."
                print(*fields, f"Parent=t{index}", sep="\t", file=output)
    return shifted_introns


def evaluate_audit(
    workspace: annot.Workspace, fasta: Path, training_regions: list[str], test_regions: list[str]
) -> None:
    """Audit an annotation with n shifted introns, and print their share of the top n rows.

    Args:
        workspace: The store that holds the correctly annotated genome.
        fasta: The genome's sequence.
        training_regions: The regions of the shifted annotation to train on.
        test_regions: The regions to audit.
    """
    annotation_path = workspace.path.with_name("shifted.gff")
    shifted_introns = write_shifted_annotation(workspace, annotation_path)
    workspace.load_genome("shifted", fasta, annotation_path)
    workspace.train("model", genome="shifted", region=training_regions)
    audit = workspace.audit("audit", model="model", genome="shifted", region=test_regions)
    ranked_introns = audit["contig", "start_pos", "end_pos"].rows()
    is_shifted = np.array([intron in shifted_introns for intron in ranked_introns])
    shifted_count = is_shifted.sum()
    print(
        f"{shifted_count} of {audit.height:,} introns shifted; "
        f"{is_shifted[:shifted_count].mean():.1%} of them rank in the top {shifted_count}"
    )


def main() -> None:
    parser = create_parser(__doc__, "fasta", "annotation")
    parser.add_argument("--train", nargs="+", default=[], help="the training regions")
    parser.add_argument("--test", nargs="+", default=[], help="the test regions")
    parser.add_argument("--audit", action="store_true", help="evaluate `audit` in place of `scan`")
    options = parse_and_pin(parser)
    if not (options.train or options.audit):
        parser.error("--train is required without --audit")
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as directory:
        workspace = annot.open(Path(directory, "store"))
        workspace.load_genome("genome", options.fasta, options.annotation)
        if options.audit:
            evaluate_audit(workspace, options.fasta, options.train, options.test)
        else:
            evaluate_scan(workspace, options.train, options.test)


if __name__ == "__main__":
    main()
