"""MessagePack serialization of arguments and results, for checkpoints and for the cluster.

Unlike a pickle, the encoding is the same for equal values, so its digest identifies the value; and
plain data is decoded without running code. A type that MessagePack lacks is encoded as a list
that starts with a tag. The data of arrays and frames is kept out of band, under its digest, which
avoids copying it and lets a cluster receive it only once.
"""

import math
import pickle
import sys
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import is_dataclass
from functools import cache, cached_property, partial
from importlib import import_module
from io import BytesIO
from typing import Any

import msgpack
import numpy as np
import polars as pl
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from xxhash import xxh3_128_hexdigest

_LENGTH_PREFIX_BYTES = 8
# File names that are not valid UTF-8 contain lone surrogates.
_UNICODE_ERRORS = "surrogatepass"


class SerializedValue:
    """The encoding of a value.

    Attributes:
        buffers: The out-of-band buffers, by digest.
        buffer_owners: The array or data frame that each of those buffers encodes, by digest.
        is_plain_data: Whether `deserialize` accepts the encoding with `is_trusted=False`.

    Raises:
        Exception: Whatever `pickle.dumps` raises for a part that is not plain data.
    """

    def __init__(self, value: object) -> None:
        self.buffers: dict[str, Any] = {}
        self.buffer_owners: dict[str, object] = {}
        self.is_plain_data = True
        self._body = msgpack.packb(
            value, default=self._encode, strict_types=True, unicode_errors=_UNICODE_ERRORS
        )

    @property
    def digest(self) -> str:
        """A hash that identifies the value, including the content of its buffers."""
        return xxh3_128_hexdigest(self._body)

    @property
    def byte_count(self) -> int:
        """The size of the encoding, with all buffers."""
        return len(self._body) + sum(map(len, self.buffers.values()))

    def to_bytes(self, excluded_digests: Collection[str] = ()) -> bytes:
        """Return the encoding, followed by the buffers that are not in `excluded_digests`."""
        included = {key: data for key, data in self.buffers.items() if key not in excluded_digests}
        header = msgpack.packb([self._body, {key: len(data) for key, data in included.items()}])
        return b"".join([len(header).to_bytes(_LENGTH_PREFIX_BYTES), header, *included.values()])

    def _encode(self, value: Any) -> list:
        value_type: Any = type(value)
        if value_type is tuple:
            return [_create_tag("tuple"), *value]
        if value_type is np.ndarray and not value.dtype.hasobject:
            # The memory order and the writeable flag select the numba specialization of a kernel.
            contiguous = value if value.flags.forc else value.copy("K")
            order: Any = "F" if contiguous.flags.fnc else "C"
            flat = contiguous.ravel(order)
            data = np.packbits(flat) if value.dtype == np.bool_ else flat.view(np.uint8)
            layout = dtype_to_descr(value.dtype), [*value.shape], order, value.flags.writeable
            return [_create_tag("array"), self._add_buffer(data.data, value), *layout]
        if isinstance(value, np.generic):
            return [_create_tag("scalar"), np.array(value)]
        if value_type is pl.DataFrame:
            value.rechunk().write_parquet(file := BytesIO(), compression="uncompressed")
            return [_create_tag("frame"), self._add_buffer(file.getvalue(), value)]
        if value_type is Counter:
            return [_create_tag("counter"), dict(value)]
        if value_type is int:  # Beyond 64 bits.
            return [_create_tag("integer"), hex(value)]
        if _is_record_type(value_type):
            fields = [*value] if isinstance(value, tuple) else _get_dataclass_state(value)
            return [_create_tag("record"), value_type.__module__, value_type.__qualname__, fields]
        self.is_plain_data = False
        if value_type is partial:
            return [_create_tag("partial"), value.func, value.args, value.keywords]
        # Pickle would copy a numba kernel by value, and the receiver would compile it again.
        module_name, name = getattr(value, "__module__", ""), getattr(value, "__qualname__", "")
        if getattr(sys.modules.get(module_name), name, None) is value:
            return [_create_tag("global"), module_name, name]
        return [_create_tag("pickle"), self._add_buffer(pickle.dumps(value))]

    def _add_buffer(self, data: Any, owner: object = None) -> str:
        """Store `data` out of band, and return its digest."""
        digest = xxh3_128_hexdigest(data)
        self.buffers[digest] = data
        if owner is not None:
            self.buffer_owners[digest] = owner
        return digest


def deserialize(data: Any, external_buffers: Mapping[str, Any] = {}, *, is_trusted: bool) -> Any:
    """Decode the output of `SerializedValue.to_bytes`.

    Args:
        data: The encoding, as a bytes-like object.
        external_buffers: The buffers that were excluded from it, by digest. They are not copied.
        is_trusted: Whether decoding may import modules and unpickle, either of which runs code.

    Raises:
        ValueError: If `is_trusted` is false and the value is not plain data.
    """
    view = memoryview(data)
    offset = _LENGTH_PREFIX_BYTES + int.from_bytes(view[:_LENGTH_PREFIX_BYTES])
    body, buffer_sizes = msgpack.unpackb(view[_LENGTH_PREFIX_BYTES:offset])
    included_buffers = {}
    for digest, size in buffer_sizes.items():
        included_buffers[digest] = view[offset : offset + size]
        offset += size

    def get_buffer(digest: str) -> Any:
        if digest in external_buffers:
            return external_buffers[digest]
        # The copy is aligned and writeable, and shares no memory with an array of equal content.
        return bytearray(included_buffers[digest])

    def decode(items: list) -> Any:
        if not items or type(items[0]) is not msgpack.ExtType:
            return items
        match items[0].data, *items[1:]:
            case b"tuple", *elements:
                return tuple(elements)
            case b"array", digest, descr, shape, order, is_writeable:
                dtype, flat = descr_to_dtype(descr), np.frombuffer(get_buffer(digest), np.uint8)
                if dtype == np.bool_:
                    flat = np.unpackbits(flat)[: math.prod(shape)]
                array = flat.view(dtype).reshape(shape, order=order)
                array.flags.writeable = is_writeable
                return array
            case b"scalar", array:
                return array[()]
            case b"frame", digest:
                return pl.read_parquet(bytes(get_buffer(digest)))
            case b"counter", counts:
                return Counter(counts)
            case b"integer", digits:
                return int(digits, 16)
            case b"record", module_name, name, fields:
                module = import_module(module_name) if is_trusted else sys.modules.get(module_name)
                return _create_record(vars(module).get(name) if module else None, fields)
            case b"partial", function, arguments, keywords if is_trusted:
                return partial(function, *arguments, **keywords)
            case b"global", module_name, name if is_trusted:
                return getattr(import_module(module_name), name)
            case b"pickle", digest if is_trusted:
                return pickle.loads(get_buffer(digest))
        raise ValueError(f"the tag {items[0].data!r} does not denote plain data")

    return msgpack.unpackb(
        body, list_hook=decode, strict_map_key=False, unicode_errors=_UNICODE_ERRORS
    )


@cache
def _create_tag(name: str) -> Any:
    return msgpack.ExtType(0, name.encode())


@cache
def _is_record_type(candidate: Any) -> bool:
    """Return whether `candidate` is one of annot's named tuples or dataclasses without slots."""
    if not (isinstance(candidate, type) and candidate.__module__.startswith("annot.")):
        return False
    if issubclass(candidate, tuple):
        return hasattr(candidate, "_fields")
    return is_dataclass(candidate) and not hasattr(candidate, "__slots__")


def _get_dataclass_state(record: object) -> dict[str, Any]:
    """Return the attributes, except cached properties, which other threads may be filling in."""
    return {
        name: value
        for name, value in vars(record).copy().items()
        if not isinstance(getattr(type(record), name, None), cached_property)
    }


def _create_record(record_type: Any, fields: Any) -> Any:
    """Create an instance of `record_type` without calling any of its methods."""
    if not _is_record_type(record_type):
        raise ValueError(f"{record_type!r} is not a named tuple or dataclass of annot")
    if issubclass(record_type, tuple):
        return tuple.__new__(record_type, fields)
    record = object.__new__(record_type)
    vars(record).update(fields)
    return record
