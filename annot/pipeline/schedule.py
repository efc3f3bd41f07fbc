"""The cron schedule of `annot refresh --watch`."""

from dataclasses import dataclass
from datetime import datetime
from time import time
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from annot.errors import UsageError


@dataclass(frozen=True)
class Schedule:
    """A cron `expression` in a `timezone`, which is None for local time."""

    expression: str
    timezone: ZoneInfo | None

    @classmethod
    def from_settings(cls, expression: str | None, timezone: str | None) -> "Schedule | None":
        """Validate a pipeline file's cron `expression` and `timezone`; None if it has neither."""
        if expression is None:
            if timezone is not None:
                raise UsageError("timezone has no effect without a schedule")
            return None
        try:
            schedule = cls(expression, None if timezone is None else ZoneInfo(timezone))
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise UsageError(f"timezone must be like 'Europe/Berlin', not {timezone!r}") from None
        try:
            schedule.find_next_time(time())
        except (CronSimError, StopIteration) as error:
            raise UsageError(
                f"schedule must be a cron expression like '30 2 * * *', not {expression!r}: "
                f"{str(error).lower() or 'it is never due'}"
            ) from None
        return schedule

    def find_next_time(self, now: float) -> float:
        """Return the first scheduled time after `now`; both are in seconds since the epoch."""
        matches = CronSim(self.expression, datetime.fromtimestamp(now, self.timezone))
        # When daylight saving time ends an hour repeats, so the next match may be in the past.
        return next(timestamp for match in matches if (timestamp := match.timestamp()) > now)

    def format_time(self, timestamp: float) -> str:
        """Return `timestamp` as a date and a time in the schedule's time zone."""
        return datetime.fromtimestamp(timestamp).astimezone(self.timezone).isoformat(" ", "seconds")
