"""`annot export`."""

import logging
import sys
from contextlib import nullcontext
from pathlib import Path

from annot.commands import CommandContext, ObjectKind
from annot.errors import UsageError
from annot.io.output_files import has_gzip_suffix, open_output
from annot.io.results import RESULT_FORMATS
from annot.store.database import to_sql_literal
from annot.store.schema import load_table_definitions
from annot.store.transactions import read_store
from annot.store_commands.declarations import Export
from annot.store_commands.overwrite_guard import require_not_an_input
from annot.store_commands.queries import write_query

logger = logging.getLogger(__name__)


# Any other suffix is the name of its format.
_FORMATS_BY_SUFFIX = {
    "gff": "gff3",
    "bw": "bigwig",
    "bg": "bedgraph",
    "bdg": "bedgraph",
    "faa": "proteins",
    "fa": "proteins",
    "fasta": "proteins",
    "txt": "table",
}


def resolve_export_format(command: Export, kind: ObjectKind) -> str:
    """Return the format of `command`, or raise `UsageError` if `kind` cannot be written in it."""
    path = command.file
    suffix = (path.with_suffix("") if has_gzip_suffix(path) else path).suffix[1:].lower()
    format = command.format or _FORMATS_BY_SUFFIX.get(suffix, suffix)
    formats = [*kind.load_exporters(), *(RESULT_FORMATS if kind.main_table else ())]
    if format not in formats:
        raise UsageError(
            f"cannot write {command.name!r} as {format!r}; give a suffix or --format from "
            f"{', '.join(formats)}"
        )
    if has_gzip_suffix(path) and format in ("bigwig", "parquet"):
        raise UsageError(f"{format} is compressed already; leave out .gz")
    return format


def export_object(command: Export, context: CommandContext) -> None:
    """Write the object of `command`, from the store of `context`, to a file or standard output."""
    layout, name, path = context.layout, command.name, command.file
    is_standard_output = path == Path("-")
    require_not_an_input(layout, path)
    with read_store(layout) as snapshot:
        stored = snapshot.get_object(name)
        kind = context.registry.get_kind(stored.kind_name)
        format = resolve_export_format(command, kind)
        if exporter := kind.load_exporters().get(format):
            with (
                nullcontext(sys.stdout.buffer) if is_standard_output else open_output(path) as file
            ):
                exporter(snapshot, stored, file)
        elif table := kind.main_table:
            owner_column = load_table_definitions()[table].owner
            query = f"FROM {table} WHERE {owner_column} = {to_sql_literal(name)}"
            write_query(layout, query, sys.stdout.buffer if is_standard_output else path, format)
    if not is_standard_output:
        logger.info("wrote %s", path)
    if stored.stale:
        logger.warning("%r is stale, so that is its earlier result; recompute it", name)
