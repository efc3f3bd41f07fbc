"""The examples of docs/architecture.md work when they are added to a copy of the source."""

import json
import os
import re
import shutil

import pytest

from tests.support.format_1 import unpack_store
from tests.support.paths import REPOSITORY_ROOT

pytestmark = pytest.mark.slow

PAGE = (REPOSITORY_ROOT / "docs" / "architecture.md").read_text()


def replace_once(file, old, new):
    text = file.read_text()
    assert text.count(old) == 1
    file.write_text(text.replace(old, new))


@pytest.fixture
def run_extended_cli(tmp_path, run_cli):
    """Return a function that runs annot, with the page's files, on a store of format 1."""
    source = tmp_path / "source"
    for directory in ("annot", "schemas", "sql"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(REPOSITORY_ROOT / directory, source / directory, ignore=ignore)
    for path, text in re.findall(r"```(?:python|toml)\n# (\S+)\n(.*?)```", PAGE, re.DOTALL):
        (source / path).parent.mkdir(exist_ok=True)
        (source / path).write_text(text)
    replace_once(
        source / "annot/registry.py",
        "REGISTRY = Registry(",
        "from annot.composition.declarations import COMPOSITION\nREGISTRY = Registry(COMPOSITION,",
    )
    (method_entry,) = re.findall(r'`("median-gap": MethodEntry.*?)`', PAGE)
    replace_once(
        source / "annot/selectors/registry.py", "METHODS = {", f"METHODS = {{{method_entry},"
    )
    unpack_store(tmp_path)
    environment = os.environ | {"PYTHONPATH": str(source)}
    return lambda *arguments, **options: run_cli(*arguments, env=environment, **options)


def test_new_command_has_cli_pipeline_step_export_and_report(
    run_extended_cli, write_file, tmp_path
):
    write_file("g.fa", ">a\nGGCA\n>b\nATATG\n>short\nG\n")
    pipeline_file = write_file(
        "gc.toml",
        '[genome.g]\nfiles = "g.fa"\n[gc_content.profile]\ngenome = "g"\nmin-length = 2\n'
        '[export.profile]\nfile = "profile.tsv"\n[report.profile]\n',
    )
    for expected_status in ("ran", "up to date"):
        steps = json.loads(run_extended_cli("refresh", pipeline_file, "--json").stdout)["steps"]
        assert [step["status"] for step in steps] == [expected_status] * 4
    exported_rows = (tmp_path / "profile.tsv").read_text().splitlines()[1:]
    assert exported_rows == ["profile\ta\t0.75", "profile\tb\t0.2"]
    assert "The GC content of 2 contigs." in (tmp_path / "profile.report.html").read_text()

    run_extended_cli("gc-content", "all", "--genome", "g")
    assert re.search(r"contig_count +3\n", run_extended_cli("show", "all").stdout)
    result = run_extended_cli("gc-content", "x", "--genome", "g", "--min-length", 0, code=2)
    assert "must be an integer from 1" in result.stderr
    assert "needed by 'all', 'profile'" in run_extended_cli("drop", "g", code=1).stderr


def test_new_selection_method_can_be_run_and_evaluated(run_extended_cli):
    run_extended_cli("select", "median-gap", "cohort", "--name", "gaps", "--size", 7)
    assert "with 7 genes" in run_extended_cli("evaluate", "gaps", "--repeats", 1).stdout
