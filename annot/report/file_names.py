"""File names derived from object names, which may contain any printable character."""

import hashlib
import re
from collections.abc import Sequence

_MAX_STEM_LENGTH = 60


def make_page_file_name(names: Sequence[str]) -> str:
    """Return the default file name of the report on the objects in `names`."""
    return f"{_make_safe_stem('+'.join(names))}.report.html"


def make_figure_file_name(object_name: str, key: str, file_format: str) -> str:
    """Return the file name of the figure `key` of `object_name`, with `file_format` as suffix."""
    return f"{_make_safe_stem(object_name)}.{key}.{file_format}"


def _make_safe_stem(name: str) -> str:
    """Return `name` as a file stem. A sanitised name gets a hash, so that stems stay distinct."""
    if len(name) <= _MAX_STEM_LENGTH and re.fullmatch(r"\w[\w:+-]*", name, re.ASCII):
        return name.replace(":", ".")
    sanitized = "_".join(re.findall(r"\w+", name, re.ASCII))[:_MAX_STEM_LENGTH]
    return f"{sanitized}@{hashlib.sha256(name.encode()).hexdigest()[:8]}"
