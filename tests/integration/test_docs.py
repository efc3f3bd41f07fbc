"""Tests that the manual's examples run, its links resolve and its generated pages are current."""

import os
import re
import runpy
import shlex

import pytest
import typer
from typer.testing import CliRunner

from annot.cli import app
from tests.support.paths import EXAMPLES_DIRECTORY, REPOSITORY_ROOT

# For each page whose commands run on the example data, substrings of their expected output.
EXPECTED_OUTPUT_BY_PAGE = {
    "docs/boruta.md": ["share_in_class", "Verdict: better than"],
    "docs/oligo.md": ["GGA"],
    "docs/refresh.md": ["up to date"],
    "docs/reports.md": ["leukaemia.html"],
    "docs/splicing.md": ["keeps_frame"],
    "docs/starts.md": ["old_position"],
    "docs/tutorial-signatures.md": ["better than chance, but no better than random genes"],
    "docs/tutorial-splicing.md": ["C@-1", "G@-1", "keeps_frame"],
    "docs/tutorial-starts.md": ["GGA", "AGG"],
}


def read_code_blocks(page, language):
    """Return the fenced blocks of `language` in `page`, a path relative to the repository."""
    return re.findall(rf"```{language}\n(.*?)```", (REPOSITORY_ROOT / page).read_text(), re.DOTALL)


def read_commands(page):
    """Return the arguments of each command in the `sh` blocks of `page` that start with `annot`.

    A line that begins with a space continues the previous line.
    """
    scripts = [block for block in read_code_blocks(page, "sh") if block.startswith("annot ")]
    lines = re.split(r"\n(?! )", "".join(scripts).strip())
    return [shlex.split(line, comments=True)[1:] for line in lines if line]


def run_commands(commands):
    """Run each argument list of `commands`, assert that it succeeds, and return all output."""
    outputs = []
    for arguments in commands:
        result = CliRunner().invoke(app, arguments)
        assert result.exit_code == 0, (arguments, result.output)
        outputs.append(result.output)
    return "".join(outputs)


def read_heading_anchors(path):
    """Return the URL fragment of each heading in the Markdown file at `path`."""
    headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


@pytest.fixture(autouse=True)
def link_examples_directory(tmp_path):
    """Make the relative path `examples/` resolve in the test's working directory."""
    (tmp_path / "examples").symlink_to(EXAMPLES_DIRECTORY)


def test_generated_pages_are_current():
    build_pages = runpy.run_path(REPOSITORY_ROOT / "docs" / "generate.py")["build_pages"]
    for path, expected_text in build_pages().items():
        assert path.read_text() == expected_text, "run: python docs/generate.py"


@pytest.mark.slow
def test_readme_sql_and_python_examples_run(workspace):
    install_script = read_code_blocks("README.md", "sh")[0]
    refresh_command = shlex.split(install_script.partition("&& annot ")[2])
    output = run_commands(
        [refresh_command, *read_commands("README.md"), *read_commands("docs/sql.md")]
    )
    assert "C@-1" in output
    assert "Verdict: better than random features" in output
    workspace.evaluate("few")
    for query in read_code_blocks("docs/sql.md", "sql"):
        assert workspace.sql(query).height > 3
    for page in ("README.md", "docs/python.md", "docs/refresh.md"):
        for program in read_code_blocks(page, "python"):
            exec(program, {})
    assert "don" in workspace.list()["name"]


@pytest.mark.slow
@pytest.mark.parametrize("page", EXPECTED_OUTPUT_BY_PAGE)
def test_page_commands_print_expected_output(page):
    output = run_commands(read_commands(page))
    missing_texts = [text for text in EXPECTED_OUTPUT_BY_PAGE[page] if text not in output]
    assert missing_texts == []


def test_every_page_with_commands_is_tested():
    pages = {f"docs/{path.name}" for path in REPOSITORY_ROOT.glob("docs/*.md")}
    assert set(filter(read_commands, pages)) == {
        *EXPECTED_OUTPUT_BY_PAGE,
        "docs/sql.md",
        "docs/commands.md",
        "docs/cluster.md",
    }


def test_command_reference_examples_parse():
    examples = read_commands("docs/commands.md") + read_commands("docs/cluster.md")[:1]
    assert len(examples) > 30
    for arguments in examples:
        command = typer.main.get_command(app)
        while isinstance(command, typer.core.TyperGroup):
            command = command.get_command(typer.Context(command), arguments.pop(0))
        command.make_context("annot", arguments)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("partial_command", "expected_completion"),
    [("select ko", "koller-sahami"), ("select sbe s", "sites"), ("evaluate s", "sig")],
)
def test_shell_completion_offers_methods_and_object_names(
    workspace_with_signature, run_cli, partial_command, expected_completion
):
    completion_variables = {
        "COMP_WORDS": f"annot {partial_command}",
        "COMP_CWORD": str(len(partial_command.split())),
        "_ANNOT_COMPLETE": "complete_bash",
    }
    assert run_cli(env=os.environ | completion_variables).stdout.split() == [expected_completion]


def test_relative_links_resolve_to_files_and_headings():
    for page in [REPOSITORY_ROOT / "README.md", *REPOSITORY_ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)", page.read_text()):
            target_path = page.parent / (target or page.name)
            assert target_path.exists(), (page, target)
            if anchor:
                assert anchor in read_heading_anchors(target_path), (page, target, anchor)
