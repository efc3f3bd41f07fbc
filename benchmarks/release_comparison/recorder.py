"""Run cases through the public interfaces, and save their results with volatile values masked."""

import gzip
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import chdir
from pathlib import Path

import polars as pl

from release_comparison.inputs import EXAMPLES

COMMAND_TIMEOUT_SECONDS = 900
RUN_ID_PATTERN = r"\d{8}T\d{9}-[0-9a-f]{8}"
TIMESTAMP_PATTERN = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d+)?"
# Files that hold run ids have different checksums in every recording. Recipes and `column_names`
# describe how a result is stored, and depend on the store format.
IGNORED_COLUMNS = {
    "objects": ["recipe"],
    "outputs": ["recipe", "checksums"],
    "parts": ["path", "sha256", "column_names"],
}
MESSAGE_COLUMNS = {"objects": "failure", "runs": "error"}
THREADED_METHODS = {
    *("load_genome", "sites", "select", "evaluate", "predict", "train"),
    *("scan", "audit", "variants", "starts", "refresh"),
}
FAST_OPTIONS = {
    "eda": {"population": 60, "iterations": 3},
    "bpfs": {"size": 6, "subsamples": 4},
    "boruta": {"trees": 80, "rounds": 20},
    "oligo": {"k": "1-2", "runs": 3},
    "ttest": {"size": 10},
    "irelief": {"size": 10},
}


class Recorder:
    """Run the cases of one subject in the working directory, and collect their results.

    `results` maps each case to a Polars frame or to text. A case that raises an exception has the
    exception's class as its result.
    """

    def __init__(self):
        import annot

        self.refresh_error = annot.RefreshError
        self.workspace = annot.open("annot-store")
        self.public_errors = {getattr(annot, name) for name in annot.__all__ if "Error" in name}
        self.results = {}
        self.tracebacks = {}

    def record_case(self, case, function):
        """Store the result of `function()` under `case`, numbered if that name is taken."""
        repeat_count = sum(key.split(" #")[0] == case for key in self.results)
        key = f"{case} #{repeat_count + 1}" if repeat_count else case
        try:
            result = function()
        except Exception as error:
            public_classes = (base for base in type(error).__mro__ if base in self.public_errors)
            result = f"raised {next(public_classes, type(error)).__name__}"
            self.tracebacks[key] = traceback.format_exc()
        self.results[key] = result if isinstance(result, pl.DataFrame | str) else repr(result)

    def call_method(self, method, *arguments, **options):
        """Record the frame that a workspace method returns; it uses one thread by default."""
        words = [word.name if isinstance(word, Path) else str(word) for word in arguments[:2]]
        case = " ".join([method, *words, *filter(None, [options.get("name")])])
        if method in THREADED_METHODS:
            options.setdefault("jobs", 1)

        def call():
            if method != "refresh":
                return getattr(self.workspace, method)(*arguments, **options)
            try:
                steps = self.workspace.refresh(*arguments, **options)
            except self.refresh_error as error:
                steps = error.steps.with_columns(raised=pl.lit("RefreshError"))
            return steps.drop("seconds").with_columns(mask_message("reason"))

        self.record_case(case, call)

    def select_features(self, method, dataset, name=None, **options):
        """Record a selection with `FAST_OPTIONS`; the default `name` lists the other options."""
        name = name or "_".join(
            [method, dataset, *(f"{key}-{value}" for key, value in options.items())]
        )
        options = FAST_OPTIONS.get(method, {}) | options
        self.call_method("select", method, dataset, name=name, **options)

    def run_command(self, command_line):
        """Record the exit code and standard output of `annot COMMAND_LINE`."""

        def run():
            process = subprocess.run(
                [sys.executable, "-m", "annot", *shlex.split(command_line)],
                env=os.environ | {"COLUMNS": "200", "ANNOT_STORE": "annot-store"},
                input="",
                capture_output=True,
                text=True,
                timeout=COMMAND_TIMEOUT_SECONDS,
            )
            if process.returncode:
                self.tracebacks[f"annot {command_line}"] = process.stderr
            output = process.stdout
            if command_line.startswith("refresh"):
                output = mask_refresh_output(output)
            return f"exit code {process.returncode}\n{output}"

        self.record_case(f"annot {command_line}", run)

    def export_files(self, name, *suffixes, **options):
        """Record the content of the export of `name` to a file with each suffix."""

        def export(path):
            self.workspace.export(name, path, **options)
            return read_output(path)

        for suffix in suffixes:
            path = Path(f"{name}.{suffix}")
            self.record_case(f"export {path}", lambda path=path: export(path))

    def write_report(self, *names, **options):
        """Record the names of a report's page and figure files."""

        def write():
            directory = Path(f"figures-{len(self.results)}")
            page = self.workspace.report(*names, figures=directory, **options)
            return "\n".join([page.name, *sorted(path.name for path in directory.glob("*"))])

        self.record_case(f"report {' '.join(names)}", write)

    def record_store(self):
        """Record `list`, `check`, `show` for every name, and every public view."""
        self.call_method("list")
        self.call_method("check")
        for name in self.workspace.list()["name"]:
            self.record_case(f"show {name}", lambda name=name: self.read_fields(name))
        views = self.workspace.sql(
            "SELECT DISTINCT table_name FROM duckdb_columns() WHERE database_name = 'annot' "
            "AND table_name != 'store_info' AND NOT starts_with(table_name, '_') ORDER BY ALL"
        )
        for view in views["table_name"]:
            self.record_case(f"view {view}", lambda view=view: self.read_view(view))

    def read_fields(self, name):
        fields = self.workspace.show(name).filter(pl.col("field") != "recipe")
        is_message = pl.col("field").is_in(["failure", "error"])
        return fields.with_columns(
            value=pl.when(is_message).then(mask_message("value")).otherwise("value")
        )

    def read_view(self, view):
        frame = self.workspace.sql(f"FROM {view}").drop(IGNORED_COLUMNS.get(view, []))
        if view in MESSAGE_COLUMNS:
            return frame.with_columns(mask_message(MESSAGE_COLUMNS[view]))
        return frame

    def save_results(self, directory):
        """Write the results to `directory`, with run ids, times and temporary paths masked."""
        replacements = {str(Path.cwd()): "<directory>"}
        if self.workspace.path.exists():
            # Numbering each name's runs keeps references between tables comparable.
            run_counts = Counter()
            for run, name in self.workspace.sql("SELECT run, name FROM runs ORDER BY run").rows():
                run_counts[name] += 1
                replacements[run] = f"<run {run_counts[name]} of {name}>"
        index = {}
        for number, (case, result) in enumerate(self.results.items()):
            if isinstance(result, str):
                index[case] = f"{number:04d}.txt"
                text = mask_frame(pl.DataFrame({"text": [result]}), replacements).item()
                (directory / index[case]).write_bytes(text.encode())
            else:
                index[case] = f"{number:04d}.arrow"
                frame = mask_frame(result, replacements)
                frame.write_ipc(directory / index[case], compression="zstd")
        log = "".join(f"== {case}\n{text}\n" for case, text in self.tracebacks.items())
        (directory / "errors.log").write_text(log)
        # The index is written last, so it exists only for a complete recording.
        (directory / "index.json").write_text(json.dumps(index, indent=1))


def mask_message(column):
    """Return an expression that keeps only whether `column` is null."""
    return pl.when(pl.col(column).is_not_null()).then(pl.lit("<message>")).alias(column)


def mask_refresh_output(output):
    """Remove the durations and messages from the output of `annot refresh --json`."""
    summary = json.loads(output)
    for entry in (summary, *summary["steps"]):
        for key in entry.keys() & {"started", "seconds", "reason"}:
            entry[key] = "<masked>"
    return json.dumps(summary, indent=1)


def mask_frame(frame, replacements):
    """Apply `replacements` to the text columns, and mask times and unknown run ids."""
    columns = []
    for name, dtype in frame.schema.items():
        if dtype == pl.String:
            text = pl.col(name).str.replace_many(replacements)
            text = text.str.replace_all(RUN_ID_PATTERN, "<run>")
            columns.append(text.str.replace_all(TIMESTAMP_PATTERN, "<time>"))
        elif dtype == pl.Datetime:
            columns.append((pl.col(name).cast(pl.Int64) * 0).cast(dtype))
    return frame.with_columns(columns)


def read_output(path):
    """Return a Parquet file as a frame, and any other file as text or a hexadecimal dump."""
    content = path.read_bytes()
    if path.suffix == ".parquet":
        metadata = pl.read_parquet_metadata(content)
        metadata.pop("ARROW:schema", None)
        frame = pl.read_parquet(content)
        is_first_row = pl.int_range(pl.len()) == 0
        metadata_text = pl.lit(json.dumps(metadata, sort_keys=True))
        return frame.with_columns(file_metadata=pl.when(is_first_row).then(metadata_text))
    if path.suffix == ".gz":
        content = gzip.decompress(content)
    return content.hex("\n", -32) if path.suffix == ".bw" else content.decode()


def record_subject(subject, record_cases, output_directory, arguments):
    """Replace `output_directory` with a recording of `record_cases(recorder, *arguments)`."""
    start_time = time.perf_counter()
    shutil.rmtree(output_directory, ignore_errors=True)
    output_directory.mkdir(parents=True)
    with tempfile.TemporaryDirectory(prefix="annot-compare-") as directory, chdir(directory):
        shutil.copytree(EXAMPLES, "examples")
        recorder = Recorder()
        recorder.record_case("subject", lambda: record_cases(recorder, *arguments))
        recorder.record_case("store", recorder.record_store)
        recorder.save_results(output_directory)
    print(
        f"{subject}: {len(recorder.results)} results in {time.perf_counter() - start_time:.0f} s; "
        f"{len(recorder.tracebacks)} errors, listed in {output_directory / 'errors.log'}",
        flush=True,
    )
    for stage in recorder.tracebacks.keys() & {"subject", "store"}:
        print(f"{subject} is incomplete:\n{recorder.tracebacks[stage]}", file=sys.stderr)
