"""Time `annot refresh` on an up-to-date pipeline against a trivial `annot sql`.

    python benchmarks/idle_refresh.py --threads 2

It measures the example pipeline, and then that pipeline with a large input and many more steps.
"""

import random
import shutil
import tempfile
import time
import tomllib
from pathlib import Path
from statistics import median

from timing import EXAMPLES_DIRECTORY, create_parser, parse_and_pin, run_annot

from annot.pipeline.checksums import MIN_CACHED_AGE_SECONDS

LARGE_GENOME_STEP = '[genome.large]\nfiles = "large.fa"\n'
SELECTION_STEPS = """
[select.top{size}]
method = "ttest"
dataset = "leukaemia"
size = {size}

[export.top{size}]
file = "top{size}.tsv"
"""


def count_steps(pipeline_path: Path) -> int:
    """Return the number of steps in the pipeline file `pipeline_path`."""
    sections = tomllib.loads(pipeline_path.read_text()).values()
    return sum(len(section) for section in sections if isinstance(section, dict))


def extend_pipeline(pipeline_path: Path, megabytes: int, selection_count: int) -> None:
    """Add a genome of `megabytes` MB and `selection_count` exported rankings to `pipeline_path`."""
    bases = "".join(random.Random(0).choices("ACGT", k=1_000_000))
    with pipeline_path.with_name("large.fa").open("w") as fasta:
        fasta.writelines(f">c{index}\n{bases}\n" for index in range(megabytes))
    selections = (SELECTION_STEPS.format(size=size) for size in range(1, selection_count + 1))
    pipeline_path.write_text(pipeline_path.read_text() + LARGE_GENOME_STEP + "".join(selections))


def print_idle_timing(label: str, pipeline_path: Path, repeat_count: int) -> None:
    """Refresh `pipeline_path`, and print the medians of `repeat_count` idle runs after `label`."""
    store_flags = "--store", pipeline_path.with_name("store")
    run_annot("refresh", pipeline_path, *store_flags)
    # The checksum of a recently modified file is not cached.
    time.sleep(MIN_CACHED_AGE_SECONDS)
    query_timings, refresh_timings = [], []
    for _ in range(repeat_count):
        query_timings.append(run_annot("sql", "select 1", *store_flags).seconds)
        refresh_timings.append(run_annot("refresh", pipeline_path, *store_flags).seconds)
    query_seconds, refresh_seconds = median(query_timings), median(refresh_timings)
    print(
        f"{label:28}refresh {refresh_seconds:.3f} s  sql {query_seconds:.3f} s  "
        f"{refresh_seconds / query_seconds:.2f}x"
    )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--megabytes", type=int, default=300, help="the size of the large input")
    parser.add_argument(
        "--selections", type=int, default=50, help="the number of added select and export pairs"
    )
    parser.set_defaults(repeats=15)
    options = parse_and_pin(parser)
    with tempfile.TemporaryDirectory() as directory:
        path = shutil.copytree(EXAMPLES_DIRECTORY, Path(directory, "examples")) / "annot.toml"
        print_idle_timing(f"the example, {count_steps(path)} steps", path, options.repeats)
        extend_pipeline(path, options.megabytes, options.selections)
        label = f"{count_steps(path)} steps, a {options.megabytes} MB input"
        print_idle_timing(label, path, options.repeats)


if __name__ == "__main__":
    main()
