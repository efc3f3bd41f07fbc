"""The schedule and the watcher, on a simulated clock."""

import time
from datetime import datetime
from itertools import count
from unittest.mock import Mock

import pytest

from annot.pipeline import watch
from annot.pipeline.schedule import Schedule


def parse_timestamp(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize("zone", ["Europe/Berlin", None])
@pytest.mark.parametrize(
    ("now", "due"),
    [
        ("2027-03-28T01:00+01:00", "2027-03-28T03:00+02:00"),
        ("2027-10-31T01:00+02:00", "2027-10-31T02:00+02:00"),
        ("2027-10-31T02:00+02:00", "2027-11-01T02:00+01:00"),
        ("2027-10-31T02:59+02:00", "2027-11-01T02:00+01:00"),
    ],
)
def test_find_next_time_fires_once_across_daylight_saving_changes(zone, now, due, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo" if zone else "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        next_time = Schedule.from_settings("0 2 * * *", zone).find_next_time(parse_timestamp(now))
        next_time_in_repeated_hour = Schedule.from_settings("30 2 * * *", zone).find_next_time(
            parse_timestamp("2027-10-31T02:15+01:00")
        )
    time.tzset()
    assert (next_time, next_time_in_repeated_hour) == (
        parse_timestamp(due),
        parse_timestamp("2027-11-01T02:30+01:00"),
    )


@pytest.mark.parametrize(
    ("event", "wake_time"),
    [
        (0, "02:30"),
        (5 * 3600, "07:00:05"),
        (-3600, "02:30"),
        ('schedule = "10 2 * * *"', "02:10"),
        ("schedule = ", "02:30"),
        ("", "02:30"),
    ],
    ids=["nothing", "suspended", "clock set back", "edited", "broken", "schedule removed"],
)
def test_wait_until_due_follows_clock_changes_and_edits(
    write_file, monkeypatch, caplog, event, wake_time
):
    class Clock:
        now, events = parse_timestamp("2027-01-01T02:00Z"), iter([event])

        def time(self):
            return self.now

        def sleep(self, seconds):
            next_event = next(self.events, 0)
            if isinstance(next_event, str):
                write_file("a.toml", next_event + other_lines)
            self.now += seconds + (0 if isinstance(next_event, str) else next_event)

    other_lines = '\ntimezone = "UTC"\n[genome.g]\nfiles = "g.fa"'
    monkeypatch.setattr(watch, "time", clock := Clock())
    monkeypatch.setattr(watch, "POLL_INTERVAL_SECONDS", 5 if event == 5 * 3600 else 120)
    watch.Watcher(
        write_file("a.toml", 'schedule = "30 2 * * *"' + other_lines), []
    ).wait_until_due()
    assert clock.now == parse_timestamp(f"2027-01-01T{wake_time}Z")
    assert caplog.text.count("keeping the last schedule") == (event in ("schedule = ", ""))


def test_watcher_logs_an_invalid_file_once_and_skips_refreshes(write_file, monkeypatch, caplog):
    valid_text = 'schedule = "* * * * *"\n[genome.g]\nfiles = "g.fa"'
    watcher, edits = (
        watch.Watcher(write_file("a.toml", valid_text), []),
        iter(["[", "[", valid_text]),
    )
    ticks = count(0, 60)
    monkeypatch.setattr(watch, "time", clock := Mock())
    clock.time = lambda: next(ticks)
    clock.sleep = lambda _: write_file("a.toml", next(edits))
    monkeypatch.setattr(watch.subprocess, "Popen", popen := Mock())
    popen.return_value.wait.return_value = 0
    with pytest.raises(StopIteration):
        watcher.refresh_forever()
    assert popen.call_count == 2
    assert (caplog.text.count("is not TOML"), caplog.text.count("is skipped")) == (1, 2)
