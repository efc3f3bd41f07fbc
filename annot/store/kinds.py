"""Declarations of the kinds of stored object, and the base class of their summaries."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, BinaryIO, Generic, Protocol, Self, TypeVar

if TYPE_CHECKING:
    from annot.store.snapshot import Snapshot, StoredObject

Exporter = Callable[["Snapshot", "StoredObject", BinaryIO], None]


def inline_fields() -> Any:
    """Declare the mapping of a `Summary` whose keys vary, and are stored beside the other keys."""
    return field(default_factory=dict, metadata={"is_inline": True})


@dataclass(frozen=True, kw_only=True)
class Summary:
    """The figures that describe a stored object, as `annot show` prints them.

    A subclass's fields are stored as a JSON object in `objects.summary`, under their names and in
    their order, so renaming one needs a migration. A field whose default is None is stored only
    when it has a value, and can therefore be added without one.
    """

    def to_json_object(self) -> dict[str, Any]:
        """Return the keys and values to store."""
        json_object: dict[str, Any] = {}
        for summary_field in fields(self):
            value = getattr(self, summary_field.name)
            if summary_field.metadata.get("is_inline"):
                json_object |= value
            elif value is not None or summary_field.default is not None:
                json_object[summary_field.name] = value
        return json_object

    @classmethod
    def from_json_object(cls, json_object: Mapping[str, Any]) -> Self:
        """Rebuild a summary from the `json_object` that `to_json_object` returned."""
        field_names = {summary_field.name for summary_field in fields(cls)}
        values = {key: value for key, value in json_object.items() if key in field_names}
        for summary_field in fields(cls):
            if summary_field.metadata.get("is_inline"):
                values[summary_field.name] = {
                    key: value for key, value in json_object.items() if key not in field_names
                }
        return cls(**values)


class CatalogRow(Protocol):
    """The kind and the summary of an object, as the `objects` table holds them."""

    @property
    def kind_name(self) -> str:
        """The `name` of the object's kind."""

    @property
    def summary_json(self) -> Mapping[str, Any]:
        """The object's summary, as decoded JSON."""


SummaryT = TypeVar("SummaryT", bound=Summary)


@dataclass(frozen=True, eq=False)
class ObjectKind(Generic[SummaryT]):
    """A kind of stored object, such as a genome or a signature.

    Attributes:
        name: The value of `objects.kind`.
        parse_summary: Builds the typed summary from its stored JSON object.
        main_table: The table that `annot export` writes as TSV, CSV, JSON or Parquet, if any.
        load_exporters: Imports and returns the writers of any other export formats, by format.
        dropped_with: The kind of source whose removal also removes objects of this kind. Other
            sources cannot be dropped while an object depends on them.
    """

    name: str
    parse_summary: Callable[[Mapping[str, Any]], SummaryT]
    main_table: str | None = None
    load_exporters: Callable[[], Mapping[str, Exporter]] = dict
    dropped_with: ObjectKind[Any] | None = None

    def matches(self, row: CatalogRow) -> bool:
        """Return whether the object in `row` is of this kind."""
        return row.kind_name == self.name

    def get_summary(self, row: CatalogRow) -> SummaryT:
        """Return the typed summary of the object in `row`, which must be of this kind."""
        assert self.matches(row), f"expected a {self.name}, not a {row.kind_name}"
        return self.parse_summary(row.summary_json)
