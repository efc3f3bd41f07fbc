"""Provenance: the command, parameters and inputs behind each commit."""

import hashlib
import json
import re
import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from annot.errors import UsageError
from annot.store.database import Connection, insert_rows
from annot.version import __version__

RUN_ID = re.compile(r"\d{8}T\d{9}-[0-9a-f]{8}")
MAX_NAME_LENGTH = 200


def _get_utc_time() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def require_name(name: str) -> None:
    """Raise `UsageError` unless `name` is a valid name for a stored object."""
    if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME_LENGTH):
        raise UsageError(
            f"a name is 1 to {MAX_NAME_LENGTH} printable characters, not {name[:250]!r}"
        )


@dataclass
class Run:
    """One execution of a command: a row of `runs`.

    Attributes:
        name: The object that it creates or drops, or the pipeline step that writes a file.
        command: The words after `annot`.
        parameters: The options that affect the result, the seed aside.
        seed: The random seed, if the command has one.
        inputs: The checksum of each input file and the fingerprint of each source object.
        started: The start time, in UTC.
        replaced_run: The run whose result this one replaces, if any.
        pipeline: The pipeline file, if a refresh started the run.
        id: Unique, and in the order of the start times.
    """

    name: str
    command: str
    parameters: dict[str, Any] = field(default_factory=dict)
    seed: int | None = None
    inputs: dict[str, str] = field(default_factory=dict)
    started: datetime = field(default_factory=_get_utc_time)
    replaced_run: str | None = None
    pipeline: str | None = None
    id: str = field(init=False)

    def __post_init__(self) -> None:
        require_name(self.name)
        self.id = f"{self.started:%Y%m%dT%H%M%S%f}"[:-3] + f"-{secrets.token_hex(4)}"

    def compute_fingerprint(self) -> str:
        """Return a hash of the command, its options and its inputs' content, without paths."""
        options = {key: value for key, value in self.parameters.items() if key != "files"}
        identity = [self.command, options, self.seed, sorted(self.inputs.values()), __version__]
        return hashlib.sha256(to_json(identity).encode()).hexdigest()

    def record(self, connection: Connection, error: str | None = None) -> None:
        """Insert the run into `runs` on `connection`; as failed, if there is an `error`."""
        row: dict[str, Any] = {
            "run": self.id,
            "name": self.name,
            "command": self.command,
            "parameters": to_json(self.parameters),
            "seed": self.seed,
            "inputs": to_json(self.inputs),
            "version": __version__,
            "status": "succeeded" if error is None else "failed",
            "started": self.started,
            "finished": _get_utc_time(),
            "replaced_run": self.replaced_run,
            "pipeline": self.pipeline,
            "error": error,
        }
        insert_rows(connection, "runs", [row])


def to_json(value: object) -> str:
    """Return `value` as JSON. It may hold NumPy scalars, which callers of the Python API pass."""
    return json.dumps(value, default=lambda scalar: scalar.item())
