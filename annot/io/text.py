"""Reading of text files, in any supported compression and encoding, as UTF-8 with LF endings."""

import codecs
import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from xopen import xopen

from annot.errors import InputError

BLOCK_BYTES = 16 << 20
MAX_LINE_BYTES = 16 << 20
# Small enough that a buffer is still in the CPU cache when it is scanned.
_READ_BUFFER_BYTES = 256 << 10

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_BGZF_SUBFIELD = b"BC\x02\x00"
# The empty block that ends every bgzip file (SAM specification, section 4.1.2).
_BGZF_EOF_MARKER = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


@dataclass(frozen=True)
class TextBlock:
    """Consecutive lines of a file.

    Attributes:
        path: The file.
        first_line: The 1-based number of the first line.
        text: UTF-8 text that ends in a newline, unless a line exceeds `MAX_LINE_BYTES`.
    """

    path: Path
    first_line: int
    text: bytes

    def create_error(self, offset: int, problem: str) -> InputError:
        """Return an error that reports `problem` on the line at the byte `offset`."""
        return InputError.from_line(self.path, self.get_line_number(offset), problem)

    def get_line_number(self, offset: int) -> int:
        """Return the file's line number at the byte `offset` of `text`."""
        return self.first_line + self.text.count(b"\n", 0, offset)

    def split(self, offset: int) -> tuple["TextBlock", "TextBlock"]:
        """Return the text before the byte `offset` and the text from it on, as two blocks."""
        return (
            TextBlock(self.path, self.first_line, self.text[:offset]),
            TextBlock(self.path, self.get_line_number(offset), self.text[offset:]),
        )


def require_file(path: Path) -> None:
    """Raise `InputError` unless `path` is a regular file."""
    if not path.exists():
        raise InputError(f"{path}: no such file")
    if path.is_dir():
        raise InputError(f"{path} is a directory; name the files in it")
    if not path.is_file():
        raise InputError(f"{path} is a pipe or a device; save it to a file, compressed or not")


def read_lines(path: Path) -> Iterator[str]:
    """Yield the lines of `path`, each ending in a newline."""
    for block in read_line_blocks(path, _READ_BUFFER_BYTES):
        yield from map(bytes.decode, io.BytesIO(block.text))


def read_line_blocks(path: Path, block_size: int | None = None) -> Iterator[TextBlock]:
    """Yield `read_blocks(path, block_size)`, but raise `InputError` if a block splits a line."""
    for block in read_blocks(path, block_size):
        if not block.text.endswith(b"\n"):
            problem = f"the line is over the limit of {MAX_LINE_BYTES >> 20} MB"
            raise block.create_error(len(block.text), problem)
        yield block


def read_blocks(path: Path, block_size: int | None = None) -> Iterator[TextBlock]:
    """Yield the text of a file in blocks, detecting its compression and encoding from its content.

    Args:
        path: The file.
        block_size: The size in bytes after which a block ends at a newline; by default
            `BLOCK_BYTES`. If none follows within `MAX_LINE_BYTES`, the block ends within a line.

    Raises:
        InputError: The file is unreadable, truncated or binary, or mixes encodings.
    """
    block_size = block_size or BLOCK_BYTES
    block, first_line, line = io.BytesIO(), 1, 1
    for buffer in _normalize_newlines(_read_as_utf8(path)):
        # Twice as fast as `count` on the long lines of an annotation.
        line += len(buffer) - len(buffer.replace(b"\n", b""))
        is_full, last_line_end = block.tell() >= block_size, buffer.rfind(b"\n") + 1
        if (is_full and last_line_end) or block.tell() >= block_size + MAX_LINE_BYTES:
            block.write(buffer[:last_line_end])
            yield TextBlock(path, first_line, block.getvalue())
            block, first_line, buffer = io.BytesIO(), line, buffer[last_line_end:]
        block.write(buffer)
    if text := block.getvalue():
        yield TextBlock(path, first_line, text if text.endswith(b"\n") else text + b"\n")


def _normalize_newlines(buffers: Iterator[bytes]) -> Iterator[bytes]:
    """Convert CRLF and CR to LF, including a CRLF that is split between two buffers."""
    follows_cr = False
    for buffer in buffers:
        text = buffer.removeprefix(b"\n") if follows_cr else buffer
        follows_cr = buffer.endswith(b"\r")
        yield text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _read_as_utf8(path: Path) -> Iterator[bytes]:
    """Yield UTF-8 buffers, without byte-order marks and with spaces for no-break spaces.

    ASCII passes through undecoded. The first non-ASCII buffer determines the encoding.
    """
    decoder = None
    try:
        for buffer in _read_decompressed(path):
            if decoder is None and buffer.isascii() and b"\0" not in buffer:
                yield buffer
                continue
            decoder = decoder or _create_decoder(path, buffer)
            text = decoder.decode(buffer)
            if "\0" in text:
                raise _create_binary_file_error(path)
            yield text.replace("\ufeff", "").replace("\xa0", " ").encode()
        if decoder:
            decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise InputError(f"{path} mixes text encodings ({error}); save it as UTF-8") from error


def _create_decoder(path: Path, buffer: bytes) -> codecs.IncrementalDecoder:
    """Return a decoder for the encoding that is detected in `buffer`."""
    import charset_normalizer

    # A full buffer may end within a character, so cut it at a newline; UTF-16 needs an even length.
    sample = (
        buffer[: (buffer.rfind(b"\n") + 1) & ~1] if len(buffer) == _READ_BUFFER_BYTES else buffer
    )
    # The library's heuristics expect prose, not identifiers and numbers. Limiting them to one
    # character makes it select an encoding by whether the sample decodes.
    match = charset_normalizer.from_bytes(
        sample or buffer,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise _create_binary_file_error(path)
    return codecs.getincrementaldecoder(match.encoding)()


def _create_binary_file_error(path: Path) -> InputError:
    return InputError(
        f"{path} is binary, or is not UTF-8, Windows-1252 or UTF-16 with a byte-order mark; unpack "
        "it if it is an archive, or else export its content as text"
    )


def _read_decompressed(path: Path) -> Iterator[bytes]:
    """Yield the content of `path` in buffers, decompressing it if necessary."""
    try:
        # A file opened by descriptor has no name, so xopen detects the format from its content.
        with path.open("rb") as named_file, open(named_file.fileno(), "rb", closefd=False) as raw:
            _require_bgzf_eof_marker(raw)
            with xopen(raw, "rb", threads=0) as file:
                while buffer := file.read(_READ_BUFFER_BYTES):
                    yield buffer
    except EOFError as error:
        raise InputError(f"{path} is truncated; download or copy it again") from error
    except Exception as error:  # Each decompressor raises a different exception type.
        raise InputError(f"cannot read {path}: {error}") from error


def _require_bgzf_eof_marker(file: io.BufferedReader) -> None:
    """Raise `EOFError` if `file` is bgzip and lacks the end-of-file marker; else rewind it."""
    # A bgzip file that is truncated between two blocks is still valid gzip.
    header = file.read(len(_BGZF_EOF_MARKER))
    if header[:4] == _BGZF_EOF_MARKER[:4] and header[12:16] == _BGZF_SUBFIELD:
        file.seek(-len(header), io.SEEK_END)
        if file.read() != _BGZF_EOF_MARKER:
            raise EOFError
    file.seek(0)
