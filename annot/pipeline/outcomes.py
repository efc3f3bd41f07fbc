"""The outcome of each step of a refresh, as text, JSON or a frame."""

import json
from dataclasses import asdict, astuple, dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

from annot.errors import format_count, format_names
from annot.store.database import to_sql_literal
from annot.store.layout import StoreLayout
from annot.store.transactions import read_store

if TYPE_CHECKING:
    import polars as pl


class StepStatus(StrEnum):
    """The status of a step. A finished refresh has no `WOULD_RUN` or `WOULD_FAIL`."""

    UP_TO_DATE = "up to date"
    RAN = "ran"
    FAILED = "failed"
    SKIPPED = "skipped"
    WOULD_RUN = "would run"
    WOULD_FAIL = "would fail"


@dataclass
class StepOutcome:
    """What happened to a step. The field names are the keys of `--json`.

    Attributes:
        step: The step's header, such as `select.markers`.
        status: Its status.
        reason: Why it ran or was skipped, or its error.
        run: Its row in `runs`.
        seconds: Its duration.
        entered: For a recomputed signature, the newly selected features, best first.
        left: The features that are no longer selected.
        moved: The number of selected features whose rank changed.
    """

    step: str
    status: StepStatus
    reason: str | None = None
    run: str | None = None
    seconds: float = 0.0
    entered: list[str] | None = None
    left: list[str] | None = None
    moved: int | None = None

    @property
    def is_failure(self) -> bool:
        """Whether the step failed, or would fail."""
        return self.status in (StepStatus.FAILED, StepStatus.WOULD_FAIL)

    def read_signature_changes(self, layout: StoreLayout, signature: str) -> None:
        """Set `entered`, `left` and `moved` from this run of `signature` in the store `layout`."""
        with read_store(layout) as snapshot:
            rows = snapshot.connection.execute(
                "SELECT feature, change FROM signature_changes "
                f"WHERE signature = {to_sql_literal(signature)} "
                f"AND run = {to_sql_literal(self.run)} "
                "ORDER BY if(change = 'left', old_rank, new_rank)"
            ).fetchall()
        self.entered = [feature for feature, change in rows if change == "entered"]
        self.left = [feature for feature, change in rows if change == "left"]
        self.moved = len(rows) - len(self.entered) - len(self.left)

    def describe_signature_changes(self) -> str | None:
        """Return the changes as one line, or None if the step recomputed no signature."""
        if self.entered is None or self.left is None:
            return None
        clauses = [
            f"{len(features):,} {verb} ({format_names(features)})"
            for verb, features in (("entered", self.entered), ("left", self.left))
            if features
        ]
        if self.moved:
            clauses.append(f"{self.moved:,} moved")
        return "; ".join(clauses) or "no change"


@dataclass
class RefreshResult:
    """The outcomes of one refresh of `pipeline_file` on `store`, in the order of the steps."""

    pipeline_file: Path
    store: Path
    dry_run: bool
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    outcomes: list[StepOutcome] = field(default_factory=list)

    @property
    def failures(self) -> list[StepOutcome]:
        """The outcomes of the steps that failed, or would fail."""
        return [outcome for outcome in self.outcomes if outcome.is_failure]

    def describe_failures(self) -> str:
        """Return the number and the names of the failed steps."""
        steps = [outcome.step for outcome in self.failures]
        verb = "would fail" if self.dry_run else "failed"
        return f"{format_count(len(steps), 'step')} {verb}: {format_names(steps)}"

    def to_json(self) -> str:
        """Return the line that `--json` prints."""
        return json.dumps(
            {
                "pipeline": str(self.pipeline_file),
                "store": str(self.store),
                "dry_run": self.dry_run,
                "ok": not self.failures,
                "started": self.started.isoformat(timespec="seconds"),
                "seconds": round((datetime.now(UTC) - self.started).total_seconds(), 3),
                "steps": [asdict(outcome) for outcome in self.outcomes],
            }
        )

    def to_frame(self) -> "pl.DataFrame":
        """Return one row for each step."""
        import polars as pl

        schema = {
            **dict.fromkeys(["step", "status", "reason", "run"], pl.String()),
            "seconds": pl.Float64(),
            **dict.fromkeys(["entered", "left"], pl.List(pl.String)),
            "moved": pl.Int64(),
        }
        return pl.DataFrame([astuple(outcome) for outcome in self.outcomes], schema, orient="row")
