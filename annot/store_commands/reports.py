"""`annot report`."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

from annot.commands import CommandContext
from annot.errors import format_count
from annot.io.output_files import replace_atomically
from annot.report.content import QueryResult
from annot.report.file_names import make_page_file_name
from annot.store.database import read_sql_file, to_sql_literal
from annot.store.snapshot import Snapshot
from annot.store.transactions import read_store
from annot.store_commands.declarations import FIGURE_FORMATS, WriteReport
from annot.store_commands.overwrite_guard import require_not_an_input

logger = logging.getLogger(__name__)


def write_report(command: WriteReport, context: CommandContext) -> Path:
    """Write the page and figures of `command` from the store of `context`; return the page."""
    layout, figure_directory = context.layout, command.figures
    names = list(dict.fromkeys(command.names))
    page_file = command.output or Path(make_page_file_name(names))
    require_not_an_input(layout, page_file)
    with read_store(layout) as snapshot:
        for name in names:
            snapshot.get_object(name)
        # Imported only now, so that a misspelled name is reported without waiting for matplotlib.
        from annot.report.page import render_report

        figure_format = (command.figure_format or FIGURE_FORMATS[0]) if figure_directory else None
        run_query = partial(_run_report_query, snapshot)
        html, figures = render_report(names, run_query, figure_format, context.registry.reports)
    if figure_directory is not None:
        require_not_an_input(layout, *(figure_directory / file_name for file_name in figures))
        figure_directory.mkdir(parents=True, exist_ok=True)
    with replace_atomically(page_file) as temporary_page:
        temporary_page.write_text(html, encoding="utf-8")
        if figure_directory is not None:
            for file_name, content in figures.items():
                with replace_atomically(figure_directory / file_name) as temporary_figure:
                    temporary_figure.write_bytes(content)
            logger.info("wrote %s to %s", format_count(len(figures), "figure"), figure_directory)
    return page_file


def _run_report_query(snapshot: Snapshot, query_name: str, /, **values: Any) -> QueryResult:
    """Run `sql/report/{query_name}.sql` with `values` as literals, so that the page can show it.

    Those files start with `/*`, since `annot sql` would take a leading `--` for an option.
    """
    literals = {name: _format_literal(value) for name, value in values.items()}
    sql = read_sql_file(f"report/{query_name}").format_map(literals)
    return QueryResult(sql.strip(), snapshot.connection.sql(sql).pl())


def _format_literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(to_sql_literal, value))}]"
    return repr(value) if isinstance(value, float) else to_sql_literal(value)
