"""Handling of Ctrl-C and SIGTERM."""

import signal
import sys
import threading
from typing import Any

# Long enough for the finalizer that discarded an interrupt to have returned.
_RESEND_DELAY_SECONDS = 0.02


class InterruptHandler:
    """A context in which SIGINT and SIGTERM raise a KeyboardInterrupt that cannot be lost.

    Attributes:
        was_interrupted: Whether either signal has arrived.
    """

    def __init__(self) -> None:
        self.was_interrupted = False
        self._resend_timers: list[threading.Timer] = []

    def __enter__(self) -> "InterruptHandler":
        self._previous_handlers = {
            signal.SIGINT: signal.signal(signal.SIGINT, self._handle_sigint),
            signal.SIGTERM: signal.signal(signal.SIGTERM, self._handle_sigterm),
        }
        self._previous_hook, sys.unraisablehook = sys.unraisablehook, self._handle_unraisable
        return self

    def __exit__(self, *_: object) -> None:
        sys.unraisablehook = self._previous_hook
        for timer in self._resend_timers:
            timer.cancel()
        for signal_number, handler in self._previous_handlers.items():
            signal.signal(signal_number, handler)

    def _handle_sigint(self, *_: object) -> None:
        self.was_interrupted = True
        raise KeyboardInterrupt

    def _handle_sigterm(self, *_: object) -> None:
        # `refresh --watch` forwards a signal that may also have reached this process directly.
        # The second one must not interrupt the cleanup.
        if not self.was_interrupted:
            signal.raise_signal(signal.SIGINT)

    def _handle_unraisable(self, unraisable: Any) -> None:
        """Resend an interrupt that Python discarded in a finalizer; every import runs one."""
        if unraisable.exc_type is not KeyboardInterrupt:
            self._previous_hook(unraisable)
            return
        arguments = threading.main_thread().ident, signal.SIGINT
        timer = threading.Timer(_RESEND_DELAY_SECONDS, signal.pthread_kill, arguments)
        self._resend_timers.append(timer)
        timer.start()
