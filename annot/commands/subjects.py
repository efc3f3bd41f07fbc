"""What a subject package declares, and the index of all those declarations."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from annot.commands.base import Command
from annot.errors import StoreError
from annot.report.declaration import Report
from annot.store.kinds import ObjectKind

_Declaration = TypeVar("_Declaration")


@dataclass(frozen=True)
class Subject:
    """The commands, object kinds and reports of one package."""

    commands: Sequence[type[Command]] = ()
    kinds: Sequence[ObjectKind] = ()
    reports: Sequence[Report] = ()


class Registry:
    """The declarations of all subjects.

    Attributes:
        commands: Command classes by `command_name`, in the order of the help.
        kinds: Object kinds by name.
        reports: Reports by the name of their kind. Kinds of input data have none.
    """

    def __init__(self, *subjects: Subject) -> None:
        self.commands = _index_by_name(
            (command.command_name, command) for subject in subjects for command in subject.commands
        )
        self.kinds = _index_by_name(
            (kind.name, kind) for subject in subjects for kind in subject.kinds
        )
        self.reports = _index_by_name(
            (report.kind.name, report) for subject in subjects for report in subject.reports
        )

    def get_kind(self, kind_name: str) -> ObjectKind:
        """Return the kind named `kind_name`, or raise `StoreError` if this version lacks it."""
        if kind_name not in self.kinds:
            raise StoreError(f"this version does not know the kind {kind_name!r}; upgrade annot")
        return self.kinds[kind_name]


def _index_by_name(pairs: Iterable[tuple[str, _Declaration]]) -> dict[str, _Declaration]:
    declarations: dict[str, _Declaration] = {}
    for name, declaration in pairs:
        if name in declarations:
            raise ValueError(f"{name!r} is declared twice")
        declarations[name] = declaration
    return declarations
