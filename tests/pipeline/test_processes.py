"""Refreshes in other processes: concurrent, killed and terminated."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from datetime import datetime

import pytest
from filelock import FileLock

from annot.pipeline import runner
from tests.support.projects import MATRIX_STEPS, Project, make_matrix
from tests.support.waiting import TIMEOUT_SECONDS, kill_after_timeout

# Every durable change takes effect by a rename. The script kills itself at the kill point in its
# third argument; there is one before and one after each rename.
KILL_AT_RENAME_SCRIPT = """
import itertools, os, signal, sys, annot
kill_points, replace = itertools.count(), os.replace
def pass_kill_point():
    if next(kill_points) == int(sys.argv[3]):
        os.kill(os.getpid(), signal.SIGKILL)
def replace_or_kill(*paths):
    pass_kill_point()
    replace(*paths)
    pass_kill_point()
os.replace = replace_or_kill
annot.open(sys.argv[1]).refresh(sys.argv[2])
"""


@contextmanager
def start_refresh(project, *options):
    command = [sys.executable, "-m", "annot", "refresh", project.pipeline_file, "--json", *options]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            with kill_after_timeout(process):
                yield process
        finally:
            process.terminate()
            process.wait(TIMEOUT_SECONDS)


def wait_for_log_line(process, expected_text):
    assert any(expected_text in line for line in process.stderr), expected_text


def parse_ran_steps(line):
    return [step["step"] for step in json.loads(line)["steps"] if step["status"] == "ran"]


@pytest.mark.slow
def test_overlapping_refreshes_run_each_step_once_and_readers_see_whole_runs(tmp_path):
    project = Project.create(tmp_path)
    project.refresh()
    project.write_file("matrix.tsv", make_matrix("g5", "g6", "g7"))
    query = """
        select count(*), count(distinct run),
            string_agg(feature, ' ' order by rank) filter (selected)
        from signatures
    """
    refresh_lock = FileLock(project.workspace.path / "refresh.lock")
    with refresh_lock, start_refresh(project) as first, start_refresh(project) as second:
        for process in (first, second):
            wait_for_log_line(process, "waiting for another refresh")
        # With every lock held, a reader that took one would never return.
        with FileLock(project.workspace.path / "commit.lock"):
            refresh_lock.release()
            observed_rows = {project.workspace.sql(query).row(0)}
        while None in (first.poll(), second.poll()):
            observed_rows.add(project.workspace.sql(query).row(0))
        assert sorted(parse_ran_steps(process.stdout.read()) for process in (first, second)) == [
            [],
            MATRIX_STEPS,
        ]
    assert observed_rows == {(12, 1, "g0 g1 g2"), (12, 1, "g5 g6 g7")}
    assert (
        Counter(project.workspace.sql("select command from runs")["command"])["select ttest"] == 2
    )


@pytest.mark.slow
@pytest.mark.parametrize("is_first", [True, False], ids=["new store", "changed input"])
def test_refresh_after_kill_gives_the_tables_of_an_undisturbed_one(tmp_path, is_first):
    """ANNOT_TEST_KILL_STRIDE=1 tries every kill point."""

    def copy_initial_project():
        shutil.rmtree(tmp_path / "project", ignore_errors=True)
        return Project(shutil.copytree(tmp_path / "start", tmp_path / "project", symlinks=True))

    initial_project = Project.create(tmp_path / "project")
    if not is_first:
        initial_project.refresh()
        initial_project.write_file("matrix.tsv", make_matrix("g5", "g0", "g7"))
    initial_project.directory.rename(tmp_path / "start")
    undisturbed = copy_initial_project()
    undisturbed.refresh()
    expected, stride = undisturbed.read_tables(), int(os.environ.get("ANNOT_TEST_KILL_STRIDE", 9))
    for kill_point in range(3 % stride, 100, stride):
        project = copy_initial_project()
        command = [
            sys.executable,
            "-c",
            KILL_AT_RENAME_SCRIPT,
            project.workspace.path,
            project.pipeline_file,
            str(kill_point),
        ]
        if not (code := subprocess.run(command, timeout=TIMEOUT_SECONDS).returncode):
            break
        assert code == -signal.SIGKILL
        project.refresh()
        assert project.read_tables() == expected, kill_point
        assert project.workspace.check().is_empty()
        assert [path.name for path in project.directory.glob("out/[!.]*")] == ["markers.tsv"]
    assert 18 < kill_point < 90


@pytest.mark.slow
@pytest.mark.parametrize("fatal_step_count", [1, 2])
def test_step_that_kills_every_refresh_blocks_no_other_step(
    tmp_path, monkeypatch, fatal_step_count
):
    project, attempted_steps = Project.create(tmp_path / "project"), []
    project.append_steps('[genome.last]\nfiles = "phage.fa"\n')
    fatal_steps = ["expression.cohort", "genome.phage"][:fatal_step_count]
    fatal_step_by_name = {step.partition(".")[2]: step for step in fatal_steps}
    run_command = runner.run_command

    def run_or_exit(command, context):
        if command.name in fatal_step_by_name:
            attempted_steps.append(fatal_step_by_name[command.name])
            sys.exit()
        return run_command(command, context)

    with monkeypatch.context() as patch:
        patch.setattr(runner, "run_command", run_or_exit)
        for _ in range(4):
            with pytest.raises(SystemExit):
                project.refresh()
            # Beyond one tick of the file system's clock.
            time.sleep(0.02)
    assert attempted_steps == fatal_steps * (4 // fatal_step_count)
    assert "last" in project.workspace.list()["name"]
    assert set(project.refresh()) == {*MATRIX_STEPS, *fatal_steps}
    assert not list(project.workspace.path.glob("unfinished/*"))


@pytest.mark.slow
def test_step_that_kills_every_refresh_makes_its_result_stale(tmp_path, monkeypatch):
    project = Project.create(tmp_path / "project")
    project.refresh()
    project.edit_pipeline("size = 3", "size = 4")
    with monkeypatch.context() as patch:
        patch.setattr(runner, "run_command", lambda *_: sys.exit())
        for _ in range(2):
            with pytest.raises(SystemExit):
                project.refresh()
    assert project.list_stale_objects() == {"markers"}
    project.edit_pipeline("size = 4", "size = 3")
    assert (project.refresh(), project.list_stale_objects()) == ({}, set())


@pytest.mark.slow
def test_watch_follows_the_file_and_stops_on_sigterm_while_waiting(tmp_path):
    project = Project.create(tmp_path / "project")
    valid_text = 'store = "store"\nschedule = "* * * * * *"\n[genome.phage]\nfiles = "phage.fa"\n'
    project.write_file("annot.toml", valid_text)
    with start_refresh(project, "--watch") as watcher:
        assert parse_ran_steps(watcher.stdout.readline()) == ["genome.phage"]
        project.write_file("annot.toml", "[broken")
        wait_for_log_line(watcher, "keeping the last schedule")
        wait_for_log_line(watcher, "the refresh is skipped")
        project.write_file("annot.toml", valid_text.replace("genome.phage", "genome.second"))
        assert any(parse_ran_steps(line) == ["genome.second"] for line in watcher.stdout)
        project.write_file("annot.toml", valid_text.replace("* * * * * *", "0 0 29 2 *"))
        wait_for_log_line(watcher, "-02-29 00:00")
        watcher.terminate()
        assert (watcher.wait(TIMEOUT_SECONDS), watcher.stderr.read().split()[-1]) == (0, "stopped")


@pytest.mark.slow
@pytest.mark.parametrize(("options", "code"), [(["--watch"], 0), ([], 130)])
def test_sigterm_during_a_step_leaves_the_store_as_it_was(tmp_path, options, code):
    project = Project.create(tmp_path / "project")
    project.edit_pipeline('store = "store"', 'store = "store"\nschedule = "0 0 29 2 *"')
    project.refresh()
    expected = project.read_tables()
    project.write_file("matrix.tsv", make_matrix("g5"))
    # The step cannot end while this is held.
    with (
        FileLock(project.workspace.path / "commit.lock"),
        start_refresh(project, *options) as process,
    ):
        while not any(project.workspace.path.glob("parts/*.lock")):
            assert process.poll() is None
        process.terminate()
        assert process.wait(TIMEOUT_SECONDS) == code
        for line in process.stderr:
            assert datetime.fromisoformat(line.split()[0]).tzinfo
    assert project.read_tables() == expected
    assert len(list(project.workspace.path.glob("parts/*"))) == 3
