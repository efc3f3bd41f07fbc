"""Preventing exports, reports and query results from overwriting the files that were loaded."""

import json
from pathlib import Path

from annot.errors import UsageError
from annot.store.layout import StoreLayout, compute_checksum
from annot.store.snapshot import Snapshot
from annot.store.transactions import read_store


def require_not_an_input(layout: StoreLayout, *files: Path) -> None:
    """Raise `UsageError` if an object at `layout` was loaded from one of `files`.

    A file that a refresh wrote may be overwritten, unless it was edited before it was loaded.
    """
    existing_files = [file for file in files if file != Path("-") and file.is_file()]
    if not existing_files or not layout.find_latest_commit():
        return
    # A dry run calls this too, and must not migrate the store.
    with read_store(layout, may_commit=False) as snapshot:
        for file in existing_files:
            for name, loaded_checksum in _find_objects_loaded_from(snapshot, file).items():
                written_checksum = _find_written_checksum(snapshot, file)
                if written_checksum is None or (
                    written_checksum != loaded_checksum == compute_checksum(file)
                ):
                    raise UsageError(
                        f"{file} is an input of {name!r}, and would be overwritten; "
                        "name another file, or move that one first"
                    )


def _find_objects_loaded_from(snapshot: Snapshot, file: Path) -> dict[str, str]:
    """Return the checksum that `file` had when each object was loaded from it, by object."""
    query = "SELECT objects.name, inputs FROM objects JOIN runs USING (run) ORDER BY ALL"
    return {
        name: checksum
        for name, inputs in snapshot.connection.execute(query).fetchall()
        for input_path, checksum in json.loads(inputs).items()
        if Path(input_path).is_absolute() and _is_same_file(file, Path(input_path), checksum)
    }


def _is_same_file(file: Path, input_path: Path, input_checksum: str) -> bool:
    try:
        return input_path.samefile(file)
    except OSError:
        # The project's directory may have moved since the load.
        return input_path.name == file.name and compute_checksum(file) == input_checksum


def _find_written_checksum(snapshot: Snapshot, file: Path) -> str | None:
    """Return the checksum with which a refresh last wrote `file`, if one did."""
    for checksums_json in snapshot.fetch_column("SELECT checksums FROM outputs"):
        for path, checksum in json.loads(checksums_json).items():
            if (snapshot.layout.root / path).resolve() == file.resolve():
                return str(checksum)
    return None
