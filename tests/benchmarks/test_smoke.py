"""Run each benchmark script on tiny inputs, and check that it prints its results.

No timing is asserted. The peers of Boruta are not run, since they need an environment of their own.
"""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from typing import NamedTuple

import polars as pl
import pytest

from tests.support.paths import REPOSITORY_ROOT
from tests.support.splice_models import CONTIG
from tests.support.tools import skip_or_fail

BENCHMARK_DIRECTORY = REPOSITORY_ROOT / "benchmarks"
# Long enough for a script to compile the kernels of many commands on one busy core.
SCRIPT_TIMEOUT_SECONDS = 800
# The files that are not scripts: imported modules, and the runners of Boruta's peers.
SUPPORT_FILES = {
    "boruta_cases.py",
    "boruta_peers",
    "cohorts.py",
    "load_inputs.py",
    "loopback.py",
    "release_comparison",
    "timing.py",
}
NUMBER_PATTERN = r"-?\d[\d,]*(?:\.\d+)?"
PLANT_FILES = "genomes/plant.fa genomes/plant.gff3"
COHORT = "expression/shipp_dlbcl_outcome"
SPLICE_REGIONS = f"--train {CONTIG}:1-300000 --test {CONTIG}:300001-400000"
# Rows from each of the script's stages. All of its rows together would take minutes.
COMMAND_LABELS = [
    "load FASTA and GFF3",
    "load GenBank",
    "load matrix",
    "sites",
    "select ttest, genes",
    "variants",
    "export scan, bw",
    "sql, a count by type",
]


class SmokeCase(NamedTuple):
    """One run of a script.

    Attributes:
        script: The script's file name.
        arguments: Its command line, with paths relative to the fixture `input_directory`.
        expected_lines: The start of each line that it must print. `#` matches a number, `*` any
            text, and a space any run of spaces and tabs.
        required_modules: The optional dependencies that it imports.
    """

    script: str
    arguments: str
    expected_lines: list[str]
    required_modules: tuple[str, ...] = ()


SMOKE_CASES = {
    "boruta_agreement": SmokeCase(
        "boruta_agreement.py",
        ". no-peers synthetic --repeats 2 --against",
        ["annot: # confirmed, # tentative", "annot and annot: # decisions differ"],
    ),
    "boruta_speed": SmokeCase(
        "boruta_speed.py",
        ". no-peers kmers --repeats 1 --against",
        ["40 x #; the command's peak memory is # MB", "command # s", "fit # s"],
    ),
    "cluster": SmokeCase(
        "cluster.py",
        "eda --timed-options='--population 100 --iterations 1'",
        [
            "two threads # # # #",
            "two workers # # # #",
            "one worker # # # #",
            "two workers are #x as fast as one",
            "two workers take #x the time of two threads",
        ],
    ),
    "cluster_estimate": SmokeCase(
        "cluster_estimate.py",
        f"{PLANT_FILES} --positives 20 --flank 4 --population 100",
        [
            "round trip # ms; # ms for each task",
            *(
                f"| `{command}*` | # s | #% | # | # MB | # MB | # s | #x |"
                for command in ("select boruta", "select eda", "evaluate", "train", "scan")
            ),
        ],
    ),
    "commands": SmokeCase(
        "commands.py",
        f"0.1 --export-bases 300000 --only '^({'|'.join(COMMAND_LABELS)})$'",
        [f"{label} # # # #" for label in COMMAND_LABELS],
        ("anndata", "pybigtools", "xlsxwriter"),
    ),
    "eda": SmokeCase(
        "eda.py",
        f"{PLANT_FILES} --positives 30 --repeats 1",
        [
            "210 x 2,096; BLAS kernel",
            "annot, fit against scikit-learn loop (scaled): #x",
            "annot, whole command against dense float32 products: #x",
        ],
    ),
    "expression_selectors_fisher": SmokeCase(
        "expression_selectors.py",
        f"{COHORT} fisher --repeats 1",
        ["16 samples, 10 features", "fit against SVC loop: #x", "command against SVC loop: #x"],
    ),
    "expression_selectors_bpfs": SmokeCase(
        "expression_selectors.py",
        f"{COHORT} bpfs --pathways pathways/kgml_2014 --repeats 1",
        ["fit against SVC loop: #x", "the graph adds #% to command"],
    ),
    "expression_selectors_irelief": SmokeCase(
        "expression_selectors.py",
        f"{COHORT} irelief --samples 12 --repeats 1",
        ["12 samples, 10 features", "fit against NumPy: #x", "fit against NumPy, float32: #x"],
    ),
    "idle_refresh": SmokeCase(
        "idle_refresh.py",
        "--megabytes 1 --selections 1 --repeats 1",
        [
            "the example, # steps refresh # s sql # s #x",
            "# steps, a 1 MB input refresh # s sql # s #x",
        ],
    ),
    "large_matrix": SmokeCase(
        "large_matrix.py",
        "--genes 200 --samples 20",
        [
            "load expression # s # MB",
            *(f"select {method} # s # MB" for method in ("ttest", "fisher", "bpfs", "irelief")),
            "evaluate ttest # s # MB",
            "predict ttest # s # MB",
        ],
    ),
    "load_annotation": SmokeCase(
        "load_annotation.py",
        "genomes/plant.gff3 --repeats 1",
        ["annot, Python call against gffutils: #x", "annot, whole command against gffutils: #x"],
        ("gffutils",),
    ),
    "old_store": SmokeCase(
        "old_store.py",
        "--runs 4 --repeats 1",
        [
            "query in Python # ms new # ms old #x",
            "annot sql # ms new # ms old #x",
            "commit # ms new # ms old #x",
            "after 4 runs on 4 stored objects",
            "after 4 runs on 3 stored objects",
        ],
    ),
    "oligo_table": SmokeCase(
        "oligo.py",
        "genomes/bacterium/genome.fa.gz genomes/bacterium/verified.gff.gz --runs 2",
        ["k = 1: error #%", "k = 6: error #%", "annot # s, KernelRidge # s: #x"],
    ),
    "oligo_growth": SmokeCase(
        "oligo.py", f"{PLANT_FILES} --growth --windows 140", ["140 windows: # s, # MB"]
    ),
    "shuffled_labels": SmokeCase(
        "shuffled_labels.py",
        f"{COHORT} --shuffles 1",
        [
            f"{method} mean AUC #; interval contains 0.5: #%; better than chance: #%"
            for method in ("ttest", "fisher", "bpfs", "irelief")
        ],
    ),
    "signatures": SmokeCase(
        "signatures.py",
        ". --cohorts shipp_dlbcl_outcome breast_vantveer --cv-folds 2 --cv-repeats 1",
        [
            "| | DLBCL outcome | van 't Veer to NKI |",
            "| `ttest` | #% / #% / # | # (# to #) |",
            "| `bpfs`, KEGG as cliques | #% / #% / # | # (# to #) |",
            "| `bpfs`, Reactome | #% / #% / # | # (# to #) |",
            "| 70-gene list | | # (# to #) |",
            "| All genes | #% / #% / # | # (# to #) |",
            "| | `lda` | `centroid` | `svm` |",
            "| `bpfs` | # | # | # |",
        ],
    ),
    "splice_study": SmokeCase(
        "splice_study.py",
        f"{PLANT_FILES} --positives 40 --features nucleotides",
        [
            f"| {kind} | nucleotides | {method} | # | # | # | # | # ± # | # |"
            for kind in ("donor", "acceptor")
            for method in ("eda", "sbe", "koller-sahami")
        ],
    ),
    "splice_windows": SmokeCase(
        "splice_windows.py",
        "windows --sites 8 8 --methods sbe koller-sahami",
        [f"{kind} (*): test AUC # (# to #) on # of 40" for kind in ("Donor", "Acceptor")],
    ),
    "splicing_scan": SmokeCase(
        "splicing.py",
        f"{PLANT_FILES} {SPLICE_REGIONS}",
        [
            "train: # s",
            "scan with min_probability 0: # s, # rows",
            "donor: average precision #; sensitivity at 1% false positives #;",
            "acceptor: average precision #; sensitivity at 1% false positives #;",
        ],
    ),
    "splicing_audit": SmokeCase(
        "splicing.py",
        f"{PLANT_FILES} {SPLICE_REGIONS} --audit",
        ["# of # introns shifted; #% of them rank in the top #"],
    ),
    "starts": SmokeCase(
        "starts.py",
        "genomes --species bacterium --repeats 1",
        [
            "Workspace.starts against Pyrodigal: #x",
            *(
                f"{source} {species} 100 # # # # # # #"
                for source in ("Pyrodigal", "NCBI", "NCBI, a fifth moved")
                for species in ("bacterium", "sum")
            ),
        ],
        ("pyrodigal",),
    ),
}


def run_script(script, *arguments, directory=None, expected_exit_code=0):
    """Run `script` with `arguments` in `directory`, check its exit code, and return its output."""
    with subprocess.Popen(
        [sys.executable, BENCHMARK_DIRECTORY / script, *arguments],
        cwd=directory,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            stdout, stderr = process.communicate(timeout=SCRIPT_TIMEOUT_SECONDS)
        finally:
            # After a timeout, the script's commands and cluster processes must stop too.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == expected_exit_code, stdout + stderr
    return stdout


def assert_line_printed(output, expected_line):
    """Assert that a line of `output` starts with `expected_line`; see `SmokeCase` for wildcards."""
    wildcards = {"#": NUMBER_PATTERN, "*": ".*", " ": r"[ \t]+"}
    pattern = "".join(wildcards.get(character, re.escape(character)) for character in expected_line)
    assert re.search(f"^{pattern}", output, re.MULTILINE), f"no {expected_line!r} in:\n{output}"


def test_every_script_has_smoke_case():
    file_names = {path.name for path in BENCHMARK_DIRECTORY.glob("[!._]*")}
    tested_scripts = {case.script for case in SMOKE_CASES.values()} | {"compare_release.py"}
    assert file_names - SUPPORT_FILES == tested_scripts


@pytest.mark.slow
@pytest.mark.parametrize("case", SMOKE_CASES.values(), ids=SMOKE_CASES)
def test_script_prints_results(case, input_directory):
    for module in case.required_modules:
        if find_spec(module) is None:
            skip_or_fail(f"{module} is not installed; install the extra `benchmarks`")
    output = run_script(case.script, *shlex.split(case.arguments), directory=input_directory)
    for expected_line in case.expected_lines:
        assert_line_printed(output, expected_line)


@pytest.mark.slow
def test_compare_release_reports_only_changed_value(tmp_path):
    output = run_script("compare_release.py", "record", "old", "--only", "pathways")
    assert_line_printed(output, "pathways: # results in # s")
    shutil.copytree(tmp_path / "old", tmp_path / "new")
    assert run_script("compare_release.py", "compare", "old", "new") == (
        "0 differences in pathways\n"
    )

    recording = tmp_path / "new" / "pathways"
    path = recording / json.loads((recording / "index.json").read_text())["view signatures"]
    signatures = pl.read_ipc(path.read_bytes())
    signatures[0, "score"] += 1e-6
    signatures.write_ipc(path)
    output = run_script("compare_release.py", "compare", "old", "new", expected_exit_code=1)
    assert_line_printed(
        output, "pathways: view signatures: column score: 1 of # rows differ; row 0"
    )
    assert_line_printed(output, "1 differences in pathways")
