"""Output files, which are replaced atomically and compressed according to their suffix."""

import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

_DESCRIPTOR_PATH = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/self/fd/\d+")


@contextmanager
def open_output(path: Path) -> Iterator[BinaryIO]:
    """Open `path` for binary writing, with gzip compression if it ends in `.gz`.

    A regular file is replaced only when the block exits without an error. A pipe, a device or a
    file descriptor is appended to.
    """
    with ExitStack() as stack:
        file: BinaryIO
        if is_special_file(path):
            file = stack.enter_context(path.open("ab"))
        else:
            file = stack.enter_context(stack.enter_context(replace_atomically(path)).open("wb"))
        if has_gzip_suffix(path):
            from xopen import xopen

            file = stack.enter_context(xopen(file, "wb", format="gz", threads=0))
        yield file


def is_special_file(path: Path) -> bool:
    """Return whether `path` names a file descriptor, or exists and is not a regular file."""
    # The shell may redirect `/dev/stdout` to a regular file, which must not be replaced.
    return bool(_DESCRIPTOR_PATH.fullmatch(str(path))) or (path.exists() and not path.is_file())


def has_gzip_suffix(path: Path) -> bool:
    """Return whether `path` ends in `.gz`, ignoring case."""
    return path.suffix.lower() == ".gz"


@contextmanager
def replace_atomically(file: Path) -> Iterator[Path]:
    """Yield a temporary path that is renamed to `file` if the block exits without an error.

    Symbolic links are followed, and an existing file's permissions are preserved.
    """
    file = file.resolve()
    temporary_file = file.with_name(f".annot-{secrets.token_hex(4)}")
    try:
        temporary_file.touch()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(file)) from error
    try:
        yield temporary_file
        if file.exists():
            shutil.copymode(file, temporary_file)
        temporary_file.replace(file)
    finally:
        temporary_file.unlink(missing_ok=True)
