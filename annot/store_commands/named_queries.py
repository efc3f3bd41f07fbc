"""The ready-made queries, which run by name. Each is a table macro in `sql/queries`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from annot.errors import UsageError, require_integer
from annot.resources import SQL_DIRECTORY
from annot.store.database import to_sql_literal

_VIEWS_AND_COLUMNS_QUERY = """
    SELECT table_name AS name,
        string_agg(column_name, ', ' ORDER BY column_index) AS columns_or_values
    FROM duckdb_columns() WHERE database_name = 'annot' AND NOT starts_with(table_name, '_')
    GROUP BY ALL ORDER BY ALL
"""


class _MacroParameters(NamedTuple):
    """The names of a macro's required parameters, and the defaults of its optional ones."""

    required: list[str]
    defaults: dict[str, str]

    def format_usage(self) -> str:
        return " ".join([*self.required, *(f"[{name}]" for name in self.defaults)]).upper()


def is_query_name(query: str) -> bool:
    """Return whether `query` is a single word, and so cannot be SQL."""
    return bool(re.fullmatch(r"\w+", query))


def build_named_query(name: str, values: Sequence[object]) -> str:
    """Return the SQL that calls the ready-made query `name` with the positional `values`."""
    if name not in (macros := _read_macro_parameters()):
        raise UsageError(
            f"{name!r} is not a ready-made query; those are {', '.join(macros)}. To run SQL, put "
            "all of it in quotes"
        )
    required, defaults = macros[name]
    if not len(required) <= len(values) <= len(required) + len(defaults):
        raise UsageError(f"the query is run as: annot sql {name} {macros[name].format_usage()}")
    texts = list(map(str, values))
    arguments = list(map(to_sql_literal, texts[: len(required)]))
    for (parameter, default), text in zip(defaults.items(), texts[len(required) :], strict=False):
        if default.isdecimal():
            require_integer(parameter.upper(), int(text) if text.isdecimal() else text, 1, 10**9)
        arguments.append(f"{parameter} := {to_sql_literal(text)}")
    return f"FROM {name}({', '.join(arguments)})"


def build_overview_query() -> str:
    """Return SQL that lists the views with their columns, and the ready-made queries' usage."""
    rows = ", ".join(
        f"('{name}', '{parameters.format_usage()}')"
        for name, parameters in _read_macro_parameters().items()
    )
    return f"({_VIEWS_AND_COLUMNS_QUERY}) UNION ALL VALUES {rows}"


def _read_macro_parameters() -> dict[str, _MacroParameters]:
    macros = {}
    for path in sorted((SQL_DIRECTORY / "queries").glob("*.sql")):
        (signature,) = re.findall(r"MACRO \w+\((.*)\) AS TABLE", path.read_text(encoding="utf-8"))
        macros[path.stem] = _MacroParameters(
            re.findall(r"\b_(\w+)", signature), dict(re.findall(r"(\w+) := (\w+)", signature))
        )
    return macros
