"""The checkpoint of one run: a SQLite table of serialized results.

SQLite's write-ahead log keeps the completed inserts when the process is killed. Nothing is synced
to disk, because a lost result is recomputed. The file may come from an untrusted store.
"""

import fcntl
import os
import sqlite3
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import BinaryIO

from xxhash import xxh3_128_digest

_SCHEMA = "CREATE TABLE results (key BLOB PRIMARY KEY, checksum BLOB, data BLOB)"


class CheckpointFile:
    """A locked key-value file. A corrupt file, or one in another format, is emptied.

    Args:
        path: The database. It is created if it does not exist.

    Attributes:
        keys: The keys of the stored results.

    Raises:
        BlockingIOError: If another run has the file open.
        OSError, sqlite3.Error: If the file cannot be written.
    """

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(exist_ok=True)
        self._path = path
        with ExitStack() as stack:
            file = stack.enter_context(_open_exclusive(path))
            _, log_path, rollback_journal_path = _list_files(path)
            # A rollback journal can name another file for SQLite to delete.
            rollback_journal_path.unlink(missing_ok=True)
            try:
                self._database, self.keys = _open_database(path)
            except (sqlite3.Error, ValueError):
                log_path.unlink(missing_ok=True)
                file.truncate(0)
                self._database, self.keys = _open_database(path)
            stack.callback(self._database.close)
            self._resources = stack.pop_all()

    def read(self, key: bytes) -> bytes:
        """Return the data stored under `key`; raise `ValueError` if its checksum is wrong."""
        query = "SELECT checksum, data FROM results WHERE key = ?"
        checksum, data = self._database.execute(query, [key]).fetchone()
        if checksum != _compute_checksum(key, data):
            raise ValueError(f"{self._path} has a corrupt result under the key {key.hex()}")
        return data

    def write(self, key: bytes, data: bytes) -> None:
        """Store `data` under `key`. A failure is ignored: the commit reports a full disk."""
        with suppress(sqlite3.Error):
            row = key, _compute_checksum(key, data), data
            self._database.execute("REPLACE INTO results VALUES (?, ?, ?)", row)
            self.keys.add(key)

    def close(self, *, delete: bool = False) -> None:
        """Close and unlock the file, and with `delete` remove it."""
        with self._resources:
            self._database.close()
            for path in _list_files(self._path) if delete else ():
                path.unlink(missing_ok=True)


def delete_unused_checkpoint(path: Path, cutoff_time: float) -> int | None:
    """Delete a checkpoint of any format, unless it is in use or was modified after `cutoff_time`.

    Returns:
        The number of bytes freed, or None if the checkpoint was kept.
    """
    with suppress(OSError), _open_exclusive(path):
        statuses = {file: file.lstat() for file in _list_files(path) if os.path.lexists(file)}
        if all(status.st_mtime <= cutoff_time for status in statuses.values()):
            for file in reversed(statuses):
                file.unlink()
            return sum(status.st_size for status in statuses.values())
    return None


def _open_exclusive(path: Path) -> BinaryIO:
    """Open or create `path`, and lock it until it is closed.

    Raises:
        BlockingIOError: If it is already locked.
        OSError: If it or its directory is a symbolic link, which could point outside the store.
    """
    if path.parent.is_symlink():
        raise OSError(f"{path.parent} is a symbolic link")
    file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666), "r+b")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        file.close()
        raise
    return file


def _open_database(path: Path) -> tuple[sqlite3.Connection, set[bytes]]:
    """Return a connection and the stored keys; raise if the database is corrupt or foreign."""
    with ExitStack() as stack:
        # SQLite's own locks would conflict with that of `_open_exclusive` on NFS and macOS.
        uri = f"{path.absolute().as_uri()}?vfs=unix-none"
        database = stack.enter_context(
            closing(sqlite3.connect(uri, uri=True, isolation_level=None))
        )
        for setting in ("locking_mode = EXCLUSIVE", "synchronous = OFF", "journal_mode = WAL"):
            database.execute(f"PRAGMA {setting}")
        schema = database.execute("SELECT sql FROM sqlite_master WHERE sql NOT NULL").fetchall()
        if not schema:
            database.execute(_SCHEMA)
        # Any other schema could contain a view or a trigger, which a query would execute.
        elif schema != [(_SCHEMA,)]:
            raise ValueError(f"{path} is not a checkpoint")
        elif database.execute("PRAGMA integrity_check").fetchone() != ("ok",):
            raise ValueError(f"{path} is corrupt")
        keys = {key for (key,) in database.execute("SELECT key FROM results")}
        stack.pop_all()
    return database, keys


def _list_files(path: Path) -> list[Path]:
    """Return the paths of the database, its write-ahead log and its rollback journal."""
    return [Path(f"{path}{suffix}") for suffix in ("", "-wal", "-journal")]


def _compute_checksum(key: bytes, data: bytes) -> bytes:
    return xxh3_128_digest(key + xxh3_128_digest(data))
