"""The page of `annot report`: its structure, its files, and the escaping of users' names."""

import os
import subprocess
import threading
from contextlib import chdir
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

import annot
from annot.errors import StoreError, UsageError
from annot.report.file_names import make_figure_file_name
from tests.support.evaluations import read_verdict
from tests.support.report_pages import ReportPage, capture_figures
from tests.support.simulated_cohorts import load_expression_arrays, make_expression_data
from tests.support.tools import require_program
from tests.support.waiting import TIMEOUT_SECONDS

# Names with characters that are special in HTML, math text, SQL, format strings and paths.
SPECIAL_GENES = ["<script>", "$x^$", "</svg><img src=x>", "_a&\"b'c"]
GENES = [*SPECIAL_GENES, *(f"G{index}" for index in range(4, 30))]
SIGNATURE_NAME = "../it's <b>{a}</b> $b$"


@pytest.fixture(scope="module")
def special_name_report(tmp_path_factory):
    """Return a workspace whose signature selects `SPECIAL_GENES`, and the path of its report."""
    with chdir(directory := tmp_path_factory.mktemp("special_names")):
        workspace = annot.open("store")
        X, y = make_expression_data(0, n_features=30, effect_size=3)
        load_expression_arrays(workspace, "d", X, np.array(["<i>", "$"])[y], GENES)
        edges = [(20, 2), (0, 1), (1, 20), (3, 21), (21, 22), (0, 23), (1, 23)]
        lines = (f"{GENES[source]}\tpp\t{GENES[target]}\n" for source, target in edges)
        Path("g.sif").write_text("".join(lines))
        workspace.load_pathways("g", "g.sif")
        workspace.select("ttest", "d", name=SIGNATURE_NAME, size=4)
        workspace.evaluate(SIGNATURE_NAME, repeats=1)
        return workspace, directory / workspace.report(SIGNATURE_NAME, figures="figures")


@pytest.mark.slow
def test_report_escapes_names(special_name_report):
    _, path = special_name_report
    page = ReportPage(path)
    assert not page.tags & {"script", "img", "b", "i"}
    assert all(link.startswith(("#", "data:")) for link in page.links)
    for title in ("Expression", "Selection frequency", "The top of the ranking"):
        assert set(SPECIAL_GENES) <= set(page.get_texts(title))
    assert "<i> (20)" in page.get_texts("Expression")


def test_report_writes_files_only_in_their_directories(special_name_report):
    workspace, path = special_name_report
    assert path.resolve().parent == workspace.path.parent
    figure_files = sorted(path.with_name("figures").iterdir())
    keys = {file.name.split(".")[-2] for file in figure_files}
    assert keys == {"performance", "frequencies", "expression", "pathways"}
    texts = {text for file in figure_files for text in ElementTree.parse(file).getroot().itertext()}
    assert set(SPECIAL_GENES) <= texts


def test_report_starts_with_the_verdict_and_ends_with_runnable_sql(special_name_report):
    workspace, path = special_name_report
    page = ReportPage(path)
    assert page.verdict.lower().startswith(read_verdict(workspace).lower())
    markers = ['id="verdict"', "<svg", 'id="provenance"', "<pre>"]
    assert sorted(markers, key=page.html.index) == markers
    assert len(page.queries) == page.html.count("<figure") == 6
    assert all(
        workspace.sql(query).height for queries in page.queries.values() for query in queries
    )
    assert all(run in page.html for run in workspace.sql("select run from objects")["run"])


def test_report_draws_only_the_genes_that_connect_selected_ones(special_name_report):
    _, path = special_name_report
    texts = ReportPage(path).get_texts("The selected genes in their pathways")
    assert {text for text in texts if text in GENES} == {*GENES[:2], "G20"}
    assert "</svg><\N{HORIZONTAL ELLIPSIS}src=x>" in texts
    assert any(f"from all the others: {GENES[3]}." in text for text in texts)


@pytest.mark.slow
def test_report_makes_no_request_and_runs_no_script_in_a_browser(special_name_report, tmp_path):
    chromium = require_program("chromium")
    _, path = special_name_report
    html = path.read_text()
    policy = next(line for line in html.splitlines() if "Content-Security-Policy" in line)
    # Remove the policy, which would hide a request by blocking it.
    (tmp_path / "report.html").write_text(html.replace(policy, ""))
    # The control page shows that a request is detected, even one that fails.
    (tmp_path / "control.html").write_text("<link rel=icon href=data:,><img src=control.png>")
    (tmp_path / "both.html").write_text(
        "<link rel=icon href=data:,><iframe src=report.html></iframe><iframe src=control.html>"
        "</iframe><script>onload = () => { const page = frames[0].document;"
        "const labels = [...page.querySelectorAll('text, td')].map(node => node.textContent);"
        "document.title = [page.scripts.length, labels.includes('<' + 'script>'),"
        "frames[0].performance.getEntriesByType('resource').length,"
        "frames[1].performance.getEntriesByType('resource').length] }</script>"
    )
    requested_paths = []

    class RecordingHandler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requested_paths.append(self.path)

    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(RecordingHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
        command = [chromium, *flags.split(), *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        command += ["--disable-background-networking", "--disable-component-update"]
        command += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        command += [f"--user-data-dir={tmp_path / 'profile'}"]
        command += [f"http://127.0.0.1:{server.server_port}/both.html"]
        result = subprocess.run(
            command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=True
        )
        server.shutdown()
    assert "<title>0,true,0,1</title>" in result.stdout
    assert sorted(requested_paths) == [
        "/both.html",
        "/control.html",
        "/control.png",
        "/report.html",
    ]


def test_report_keeps_the_existing_page_after_an_error(special_name_report, monkeypatch, tmp_path):
    workspace, _ = special_name_report
    existing_page = tmp_path / "existing.html"
    existing_page.write_text("before")
    for names, options, message in (
        (["d"], {"output": existing_page}, "is a dataset, not a result.*computed from it"),
        ([SIGNATURE_NAME], {"output": "page.pdf"}, r"ends in \.html"),
        ([SIGNATURE_NAME], {"figure_format": "png"}, "no effect without --figures"),
        ([SIGNATURE_NAME], {"figures": "f", "figure_format": "gif"}, "one of svg, png"),
        ([SIGNATURE_NAME], {"figures": existing_page}, "must be a directory"),
        (list("abcdefghijklm"), {}, "up to 12"),
    ):
        with pytest.raises(UsageError, match=message):
            workspace.report(*names, **options)
    with pytest.raises(StoreError, match="no object named 'absent'"):
        workspace.report(SIGNATURE_NAME, "absent", output=existing_page)
    capture_figures(monkeypatch)
    (tmp_path / "f" / make_figure_file_name(SIGNATURE_NAME, "expression", "svg")).mkdir(
        parents=True
    )
    with pytest.raises(IsADirectoryError):
        workspace.report(SIGNATURE_NAME, output=existing_page, figures="f")
    assert existing_page.read_text() == "before"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["existing.html", "f"]


def test_report_neither_uses_nor_changes_the_callers_matplotlib_settings(workspace):
    load_expression_arrays(workspace, "d", *make_expression_data(0, n_features=6))
    workspace.select("ttest", "d", name="s", size=2)
    expected_page = workspace.report("s").read_bytes()
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        expected_settings = dict(matplotlib.rcParams.copy())
        assert workspace.report("s").read_bytes() == expected_page
        assert dict(matplotlib.rcParams.copy()) == expected_settings


@pytest.mark.slow
def test_report_command_prints_the_path_and_saves_png_figures(workspace, run_cli):
    load_expression_arrays(workspace, "d", *make_expression_data(0, n_features=6))
    workspace.select("ttest", "d", name="s", size=2)
    result = run_cli("report", "s", "--figures", "out/figures", "--figure-format", "png")
    assert result.stdout == "s.report.html\n"
    page = ReportPage(Path("s.report.html"))
    (query,) = page.queries[page.item_ids["Expression"]]
    assert run_cli("sql", query).stdout.count("\n") == 1 + 2 * 40
    assert Path("out/figures/s.expression.png").read_bytes().startswith(b"\x89PNG")
