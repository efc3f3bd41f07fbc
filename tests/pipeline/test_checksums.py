"""The cache of file checksums."""

import os
import time
from unittest.mock import Mock

from annot.pipeline import checksums
from annot.store.layout import StoreLayout


def test_checksum_cache_skips_unchanged_files_and_detects_a_restored_mtime(tmp_path, monkeypatch):
    layout, file = StoreLayout(tmp_path), tmp_path / "large"
    file.write_bytes(bytes(200_001))
    expected = checksums.compute_checksum(file)
    compute_checksum = Mock(wraps=checksums.compute_checksum)
    monkeypatch.setattr(checksums, "compute_checksum", compute_checksum)

    def query_cache():
        """Return the checksum, and whether the file was read for it."""
        compute_checksum.reset_mock()
        cache = checksums.ChecksumCache(layout)
        checksum = cache.get_checksum(file)
        cache.save()
        return checksum, compute_checksum.called

    assert [query_cache(), query_cache()] == [(expected, True), (expected, True)]
    monkeypatch.setattr(checksums, "MIN_CACHED_AGE_SECONDS", 0.02)
    time.sleep(0.05)
    assert [query_cache(), query_cache()] == [(expected, True), (expected, False)]
    status = file.stat()
    file.write_bytes(bytes(100_000) + b"x" + bytes(100_000))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert query_cache()[0] != expected
