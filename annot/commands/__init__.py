"""The base classes with which a subject declares its commands, object kinds and reports.

Importing this package, or a subject's `declarations` module, loads neither NumPy nor Polars, so
that `annot --help` and a refresh with nothing to do start quickly.
"""

from annot.commands.base import (
    Command,
    CommandContext,
    CreateCommand,
    ParallelCommand,
    StepCommand,
    WriteCommand,
)
from annot.commands.options import REQUIRED, declare_argument, declare_option
from annot.commands.subjects import Subject
from annot.report.declaration import Report
from annot.store.kinds import Exporter, ObjectKind, Summary, inline_fields

__all__ = [
    "REQUIRED",
    "Command",
    "CommandContext",
    "CreateCommand",
    "Exporter",
    "ObjectKind",
    "ParallelCommand",
    "Report",
    "StepCommand",
    "Subject",
    "Summary",
    "WriteCommand",
    "declare_argument",
    "declare_option",
    "inline_fields",
]
