"""What a refresh needs to know about one commit of the store."""

import json
import os
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from annot.commands import ObjectKind
from annot.pipeline.steps import Step
from annot.registry import REGISTRY
from annot.report.declaration import ObjectNode
from annot.store.layout import StoreLayout
from annot.store.snapshot import Snapshot
from annot.store.transactions import read_store


@dataclass(frozen=True)
class ObjectRecord:
    """How a stored object was computed.

    Attributes:
        run: The id of the run that created it.
        recipe: The step's recipe; empty if no refresh created the object.
        source_runs: The run of each source at that time, by name.
        kind: Its kind.
        command_name: The run's command.
        fingerprint: The hash of its command, options and inputs.
        stale: Whether a source has changed since, or its last refresh failed.
        failure: The error of that refresh, if any.
        pipeline_file: The pipeline file that created it, if any.
    """

    run: str
    recipe: dict[str, Any]
    source_runs: dict[str, str]
    kind: ObjectKind
    command_name: str
    fingerprint: str
    stale: bool
    failure: str | None
    pipeline_file: str | None


@dataclass(frozen=True)
class OutputRecord:
    """How an export or a report was written.

    Attributes:
        run: The id of the run that wrote it.
        recipe: The step's recipe.
        checksums: The checksum of each written file.
    """

    run: str
    recipe: dict[str, Any]
    checksums: dict[Path, str]


@dataclass(frozen=True)
class StoreState:
    """The records of one commit.

    Attributes:
        layout: The paths of the store.
        commit_number: 0 if the store does not exist yet.
        objects: The stored objects, by name.
        outputs: The written files, by `get_output_key`.
    """

    layout: StoreLayout
    commit_number: int = 0
    objects: dict[str, ObjectRecord] = field(default_factory=dict)
    outputs: dict[str, OutputRecord] = field(default_factory=dict)

    @cached_property
    def nodes(self) -> dict[str, ObjectNode]:
        """The dependency graph of the stored objects."""
        return {
            name: ObjectNode(
                record.kind,
                record.command_name,
                {source: self.objects[source].kind for source in record.source_runs},
            )
            for name, record in self.objects.items()
        }

    def get_output_key(self, file: Path) -> str:
        """Return `file` relative to the store, so that a project can move with its store inside."""
        return os.path.relpath(file, self.layout.root)

    def find_object(self, step: Step) -> ObjectRecord | None:
        """Return the record of the object that `step` creates, if the store has it."""
        return self.objects.get(step.name) if step.creates_object else None

    def find_output(self, step: Step) -> OutputRecord | None:
        """Return the record of the files that `step` writes, if a refresh has written them."""
        if step.creates_object:
            return None
        return self.outputs.get(self.get_output_key(step.output_paths[0]))

    def find_record(self, step: Step) -> ObjectRecord | OutputRecord | None:
        """Return the record of the last result of `step`, if there is one."""
        return self.find_object(step) or self.find_output(step)


def read_store_state(layout: StoreLayout, *, may_commit: bool = True) -> StoreState:
    """Return the latest state of the store at `layout`; `may_commit` is as for `read_store`."""
    if not layout.find_latest_commit():
        layout.require_store_or_empty()
        return StoreState(layout)
    with read_store(layout, may_commit=may_commit) as snapshot:
        objects, outputs = _read_object_records(snapshot), _read_output_records(snapshot)
        return StoreState(layout, snapshot.commit_number, objects, outputs)


def _read_object_records(snapshot: Snapshot) -> dict[str, ObjectRecord]:
    execute = snapshot.connection.execute
    source_runs: dict[str, dict[str, str]] = defaultdict(dict)
    for name, source, run in execute(
        "SELECT name, source, source_run FROM dependencies"
    ).fetchall():
        source_runs[name][source] = run
    rows = execute(
        "SELECT objects.name, run, recipe, kind, command, fingerprint, stale, failure, pipeline "
        "FROM objects JOIN runs USING (run)"
    ).fetchall()
    return {
        name: ObjectRecord(
            run, json.loads(recipe or "{}"), source_runs[name], REGISTRY.get_kind(kind), *columns
        )
        for name, run, recipe, kind, *columns in rows
    }


def _read_output_records(snapshot: Snapshot) -> dict[str, OutputRecord]:
    rows = snapshot.connection.execute("SELECT path, run, recipe, checksums FROM outputs")
    records = {}
    for key, run, recipe, checksums_json in rows.fetchall():
        checksums = {
            (snapshot.layout.root / file).resolve(): checksum
            for file, checksum in json.loads(checksums_json).items()
        }
        records[key] = OutputRecord(run, json.loads(recipe), checksums)
    return records
