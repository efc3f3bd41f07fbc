"""The version of the package, and the identity of its source code."""

import time
from functools import cache
from pathlib import Path

__version__ = "0.1.0"

# The package imports this module first, so no other source file was read much earlier.
IMPORT_TIME = time.time()


@cache
def get_source_digest() -> str:
    """Return 16 hexadecimal digits that change with the name or content of any source file."""
    from xxhash import xxh3_64

    package_directory, digest = Path(__file__).parent, xxh3_64()
    for path in sorted(filter(Path.is_file, package_directory.rglob("*.py"))):
        digest.update(path.relative_to(package_directory).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()
