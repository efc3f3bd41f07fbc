"""Waits with a timeout."""

import threading
import time
from contextlib import contextmanager

# Long enough for a first run to compile its kernels on a busy machine.
TIMEOUT_SECONDS = 300


def wait_until(condition, timeout=TIMEOUT_SECONDS, poll_interval=0.02):
    """Return the first true value of `condition()`, or raise `TimeoutError` after `timeout` s."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition!r} was still false after {timeout} s")
        time.sleep(poll_interval)
    return value


@contextmanager
def kill_after_timeout(process, timeout=TIMEOUT_SECONDS):
    """Kill `process` if the body takes over `timeout` s, which ends any blocked read from it."""
    timer = threading.Timer(timeout, process.kill)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
