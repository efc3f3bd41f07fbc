"""A parser of GenBank feature locations, such as `complement(join(1..9,20..>30))`.

gb-io also parses locations, but silently stops at a space or at any unexpected character.
"""

import re
from dataclasses import dataclass, replace
from itertools import groupby

MAX_NESTING_DEPTH = 32

_OPERATOR = re.compile(r"(complement|join|order|bond)\(")
_SPAN = re.compile(
    r"(?P<record>[\w.]+:)?[<>]?(?P<start>[1-9]\d{0,10})(?:\.\.[<>]?(?P<end>[1-9]\d{0,10})|\^\d+)?"
)


@dataclass(frozen=True)
class LocationPart:
    """One contiguous part of a location.

    Attributes:
        start: The first position, 1-based.
        end: The last position, inclusive.
        strand: `+` or `-`.
        is_partial: Whether `<` or `>` marks an end as incomplete.
    """

    start: int
    end: int
    strand: str
    is_partial: bool = False


# The parts in transcription order. None is a remote part, which lies on another record.
Location = list[LocationPart | None]


def parse_location(text: str) -> Location:
    """Parse the location in `text`, ignoring whitespace, or raise `ValueError`."""
    text = "".join(text.split())
    try:
        parts, end_offset = _parse_expression(text, 0, depth=0)
        if end_offset < len(text):
            raise ValueError("unexpected text after its end")
    except ValueError as error:
        raise ValueError(f"cannot read the location {text[:60]!r}: {error}") from None
    return parts


def split_at_remote_parts(location: Location, circular_length: int) -> list[list[LocationPart]]:
    """Return the runs of consecutive parts that lie on this record, unwrapped at the origin.

    Args:
        location: A parsed location.
        circular_length: The record's length if it is circular, else 0.
    """
    runs = groupby(location, key=bool)
    return [
        _unwrap_at_origin([*filter(None, run)], circular_length)
        for is_local, run in runs
        if is_local
    ]


def _parse_expression(text: str, offset: int, depth: int) -> tuple[Location, int]:
    """Parse the span or operator at `offset`; return its parts and the offset after it."""
    operator = _OPERATOR.match(text, offset)
    if not operator:
        span = _SPAN.match(text, offset)
        if not span:
            raise ValueError(f"expected a position at {text[offset : offset + 20]!r}")
        # GFF3 assigns a site between two bases to the left base.
        start, end = int(span["start"]), int(span["end"] or span["start"])
        part = LocationPart(start, end, "+", is_partial="<" in span[0] or ">" in span[0])
        return [None if span["record"] else part], span.end()
    if depth == MAX_NESTING_DEPTH:
        raise ValueError(f"it is nested more than {MAX_NESTING_DEPTH} levels deep")
    parts, offset = _parse_expression(text, operator.end(), depth + 1)
    while text.startswith(",", offset):
        next_parts, offset = _parse_expression(text, offset + 1, depth + 1)
        parts += next_parts
    if not text.startswith(")", offset):
        raise ValueError(f"expected ')' at {text[offset : offset + 20]!r}")
    if operator[1] == "complement":
        parts = [
            operand and replace(operand, strand="-" if operand.strand == "+" else "+")
            for operand in parts[::-1]
        ]
    return parts, offset + 1


def _unwrap_at_origin(parts: list[LocationPart], circular_length: int) -> list[LocationPart]:
    """Add `circular_length` to positions after the origin, and merge two parts that meet there."""
    if not circular_length or len({part.strand for part in parts}) > 1:
        return parts
    step = 1 if parts[0].strand == "+" else -1
    unwrapped: list[LocationPart] = []
    for part in parts[::step]:
        if part.start > part.end:
            part = replace(part, end=part.end + circular_length)
        if unwrapped and (unwrapped[-1].end - part.start) * 2 > circular_length:
            part = replace(part, start=part.start + circular_length, end=part.end + circular_length)
        if unwrapped and unwrapped[-1].end == circular_length == part.start - 1:
            previous = unwrapped.pop()
            part = replace(
                part, start=previous.start, is_partial=previous.is_partial or part.is_partial
            )
        unwrapped.append(part)
    return unwrapped[::step]
