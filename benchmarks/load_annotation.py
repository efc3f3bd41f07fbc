"""Time the loading of an annotation into a new store against `gffutils.create_db`.

    python benchmarks/load_annotation.py GFF3_OR_GTF --repeats 5

The runs of gffutils, the command and the Python method alternate.
"""

import sys
import tempfile
from collections import defaultdict

from timing import create_parser, parse_and_pin, print_comparison, run_annot, run_process, time_call

# The settings that gffutils recommends for speed when a file has gene and transcript rows.
GFFUTILS_PROGRAM = """
import gffutils, sys
gffutils.create_db(
    *sys.argv[1:], merge_strategy="create_unique",
    disable_infer_genes=True, disable_infer_transcripts=True,
)
"""


def main() -> None:
    options = parse_and_pin(create_parser(__doc__, "annotation"))
    # Import after pinning, since Polars sizes its thread pool to the CPU affinity; and before the
    # timed call, which would otherwise include the import of the loader.
    import annot.genome.commands.load

    annotation = options.annotation
    annot_timings, peer_timings = defaultdict(list), defaultdict(list)
    for _ in range(options.repeats):
        with tempfile.TemporaryDirectory() as directory:
            peer_usage = run_process(
                sys.executable, "-c", GFFUTILS_PROGRAM, annotation, f"{directory}/gffutils.db"
            )
            command_usage = run_annot(
                "load", "genome", "genome", annotation, "--store", f"{directory}/command-store"
            )
            workspace = annot.open(f"{directory}/python-store")
            method_seconds = time_call(workspace.load_genome, "genome", annotation)
        peer_timings["gffutils"].append(peer_usage.seconds)
        annot_timings["annot, Python call"].append(method_seconds)
        annot_timings["annot, whole command"].append(command_usage.seconds)
    print_comparison(annot_timings, peer_timings)


if __name__ == "__main__":
    main()
