"""Serialization round-trips values, identifies them by digest, and runs no untrusted code."""

import pickle
from collections import Counter
from functools import partial
from pathlib import Path

import msgpack
import numpy as np
import polars as pl
import pytest

from annot.evaluation.splits import Split
from annot.parallel.serialization import SerializedValue, deserialize
from annot.splicing.model import CandidateSites


class CreatesFileWhenUnpickled:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def round_trip(value):
    serialized = SerializedValue(value)
    assert serialized.is_plain_data
    return deserialize(serialized.to_bytes(), is_trusted=False)


def tag_fields(tag, *fields):
    return [msgpack.ExtType(0, tag), *fields]


def test_deserialize_restores_arrays():
    matrix = np.arange(24.0).reshape(4, 6)
    arrays = [matrix, matrix.T, matrix[:, 1:3], matrix > 7, np.empty((0, 3)), np.array(["a", "bc"])]
    arrays += [np.zeros(2, [("a", "<i8"), ("b", "?")]), np.zeros(3), np.zeros(3)]
    restored_arrays = round_trip(arrays)
    for array, restored in zip(arrays, restored_arrays, strict=True):
        np.testing.assert_array_equal(restored, array, strict=True)
        assert restored.flags.writeable
        assert restored.flags.aligned
        assert restored.flags.fnc == array.flags.fnc
    assert not np.shares_memory(*restored_arrays[-2:])
    matrix.flags.writeable = False
    assert not round_trip(matrix).flags.writeable


def test_deserialize_restores_data_frame():
    frame = pl.DataFrame({"a": [1, None], "b": pl.Series(["x", "y"], dtype=pl.Enum(["y", "x"]))})
    restored = round_trip(frame)
    assert restored.equals(frame)
    assert restored.schema == frame.schema


def test_deserialize_restores_builtins_and_records():
    values = [Counter(a=2), {("k", 1): [0.1, np.inf, 2**70, -(2**70)]}, b"\n", None, "\udcff"]
    values += [np.float32(0.1), np.float64(0.1), np.True_, True, (), [], [()]]
    values += [Split(0, 1, 2, np.arange(3), np.arange(2)), CandidateSites.create_empty(True, 1)]
    assert repr(round_trip(values)) == repr(values)


def test_deserialize_restores_code_only_if_trusted():
    serialized = SerializedValue((partial(max, 1, key=abs), Path("a")))
    assert not serialized.is_plain_data
    function, path = deserialize(serialized.to_bytes(), is_trusted=True)
    assert (function(-2), path) == (-2, Path("a"))
    with pytest.raises(ValueError, match="plain data"):
        deserialize(serialized.to_bytes(), is_trusted=False)


def test_to_bytes_omits_excluded_buffers():
    array = np.arange(100_000)
    serialized = SerializedValue(array)
    data = serialized.to_bytes(serialized.buffers)
    assert len(data) < 200
    np.testing.assert_array_equal(deserialize(data, serialized.buffers, is_trusted=False), array)


def test_digest_ignores_object_identity():
    array = np.arange(5)
    assert SerializedValue([array, array]).digest == SerializedValue([array, array.copy()]).digest


@pytest.mark.parametrize(
    ("body", "error_type", "message"),
    [
        (tag_fields(b"pickle", "buffer"), ValueError, "plain data"),
        (tag_fields(b"global", "builtins", "print"), ValueError, "plain data"),
        (tag_fields(b"partial", None, [], {}), ValueError, "plain data"),
        (tag_fields(b"record", "pathlib", "Path", {}), ValueError, "not a named tuple"),
        (tag_fields(b"record", "annot.__main__", "main", {}), ValueError, "not a named tuple"),
        (tag_fields(b"array", "buffer", "|O", [1], "C", True), TypeError, "references"),
    ],
    ids=["pickle", "global", "partial", "foreign class", "unimported module", "object array"],
)
def test_deserialize_rejects_untrusted_code(body, error_type, message):
    buffer = pickle.dumps(CreatesFileWhenUnpickled()).ljust(256)
    header = msgpack.packb([msgpack.packb(body), {"buffer": len(buffer)}])
    with pytest.raises(error_type, match=message):
        deserialize(len(header).to_bytes(8) + header + buffer, is_trusted=False)
    assert not Path("unpickled").exists()
