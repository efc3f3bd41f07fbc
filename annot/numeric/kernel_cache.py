"""The on-disk cache of the kernels' machine code, keyed on all of annot's source.

numba invalidates a cached function only when its own file changes, although the machine code also
contains functions and constants from other files. numba names cache files after the function's
`__qualname__`, so a digest of the source is appended to that name. Different versions of annot
then never share a cache file, and no numba setting has to change.
"""

import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba

from annot.numeric.numba_internals import enable_fast_cache_loading, get_cache_directory
from annot.version import IMPORT_TIME, get_source_digest

_KEY_PREFIX = "__annot_"
_ANY_KEY = re.compile(_KEY_PREFIX + "[0-9a-f]{16}")


def create_cached_dispatcher(function: Callable, **options: Any) -> Any:
    """Return `numba.njit(**options)(function)`, with its machine code cached where that is safe.

    There is no caching if no cache directory is writable, or if annot was upgraded or edited while
    this process was running. Cache files of other versions of annot are deleted.
    """
    key, qualified_name = _KEY_PREFIX + get_source_digest(), function.__qualname__
    if not _has_loaded_source_changed():
        function.__qualname__ += key
        with suppress(RuntimeError):  # No cache directory is writable.
            dispatcher = numba.njit(cache=True, **options)(function)
            if cache_directory := get_cache_directory(dispatcher):
                source_directory = Path(function.__code__.co_filename).parent
                _delete_obsolete_files(cache_directory, source_directory, key)
                enable_fast_cache_loading(dispatcher, function)
                dispatcher.__qualname__ = qualified_name
                return dispatcher
        function.__qualname__ = qualified_name
    return numba.njit(**options)(function)


def _has_loaded_source_changed() -> bool:
    """Return whether the file of a loaded module was replaced or edited since annot was imported.

    The loaded code can then be a mixture of two versions, which the digest does not describe.
    """
    for name, module in sys.modules.copy().items():
        if name.startswith("annot.") and (path := getattr(module, "__file__", None)):
            try:
                change_time = Path(path).stat().st_ctime
            except OSError:
                return True
            # A time in the future comes from a wrong clock, and must not disable the cache.
            if IMPORT_TIME < change_time <= time.time():
                return True
    return False


@cache
def _delete_obsolete_files(cache_directory: Path, source_directory: Path, key: str) -> None:
    """Delete the cache files of annot's kernels whose names do not contain `key`.

    numba's default directories each serve one source directory, so a file there that has no key at
    all is annot's too. Deleting it keeps results correct even if a future numba does not name files
    after `__qualname__`. A custom cache locator may share a directory with the user's own files.
    """
    is_exclusive = cache_directory == source_directory / "__pycache__" or re.fullmatch(
        re.escape(source_directory.name) + "_[0-9a-f]{32,}", cache_directory.name
    )
    for path in cache_directory.glob("*.nb[ic]"):
        if key not in path.name and (is_exclusive or _ANY_KEY.search(path.name)):
            with suppress(OSError):  # Another process deleted it first, or another user owns it.
                path.unlink()
