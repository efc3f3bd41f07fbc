"""Time a commit and a query of one signature, in a new store and in a store with many runs.

    python benchmarks/old_store.py --threads 2

The runs either create one stored object each, or recompute the same three objects.
"""

import tempfile
from pathlib import Path
from statistics import median

import polars as pl
from timing import EXAMPLES_DIRECTORY, create_parser, parse_and_pin, run_annot, time_call

import annot
from annot.selectors.declarations import SIGNATURE, SelectionSummary
from annot.store.layout import StoreLayout
from annot.store.runs import Run
from annot.store.snapshot import open_snapshot
from annot.store.staging import open_staging

QUERY = "select feature, score from signatures where signature = 's0' order by rank limit 20"


def create_store(path: Path) -> annot.Workspace:
    """Create a store at `path` with the leukaemia example and one signature, `s0`."""
    workspace = annot.open(path)
    workspace.load_expression(
        "cohort",
        EXAMPLES_DIRECTORY / "leukaemia.tsv.gz",
        samples=EXAMPLES_DIRECTORY / "leukaemia-samples.tsv",
        label="label",
    )
    workspace.select("ttest", "cohort", name="s0")
    return workspace


def commit_signature(workspace: annot.Workspace, name: str, ranking: pl.DataFrame) -> None:
    """Commit `ranking` to `workspace` as `name`, as `annot select` does after its selection."""
    layout = StoreLayout(workspace.path)
    with open_snapshot(layout) as snapshot:
        dataset = snapshot.get_object("cohort")
    run = Run(name, "select ttest", parameters={"dataset": "cohort", "size": None}, seed=0)
    summary = SelectionSummary(features=ranking.height, selected=100, method_summary={})
    with open_staging(layout, run, SIGNATURE) as staging:
        staging.write("signatures", ranking)
        staging.commit(summary, [dataset])


def print_timings(
    new_store: annot.Workspace, old_store: annot.Workspace, ranking: pl.DataFrame, repeat_count: int
) -> None:
    """Print the median times of two queries and a commit, alternating between the stores.

    Args:
        new_store: A store with two runs.
        old_store: A store with many runs.
        ranking: The rows to commit.
        repeat_count: The number of times that each operation runs on each store.
    """
    timers = {
        "query in Python": lambda store: time_call(store.sql, QUERY),
        "annot sql": lambda store: run_annot("sql", QUERY, "--store", store.path).seconds,
        "commit": lambda store: time_call(commit_signature, store, "s0", ranking),
    }
    for label, timer in timers.items():
        pairs = [(timer(new_store), timer(old_store)) for _ in range(repeat_count)]
        new_seconds, old_seconds = map(median, zip(*pairs, strict=True))
        print(
            f"{label:16}{new_seconds * 1e3:6.0f} ms new {old_seconds * 1e3:6.0f} ms old "
            f"{old_seconds / new_seconds:5.2f}x"
        )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="the runs in the old store")
    parser.set_defaults(repeats=9)
    options = parse_and_pin(parser)
    for object_count in (options.runs, 3):
        with tempfile.TemporaryDirectory() as directory:
            old_store = create_store(Path(directory, "old"))
            ranking = old_store.sql("from signatures")
            for index in range(options.runs):
                commit_signature(old_store, f"s{index % object_count}", ranking)
            print_timings(create_store(Path(directory, "new")), old_store, ranking, options.repeats)
        print(f"after {options.runs:,} runs on {object_count:,} stored objects\n", flush=True)


if __name__ == "__main__":
    main()
