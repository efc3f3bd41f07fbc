"""One cluster, shared by the tests of this package."""

import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from annot.parallel.dask.session import open_session
from tests.support.clusters import IN_NAMESPACES, LoopbackCluster, NamespaceCluster


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    """Yield a cluster with a running scheduler, and the workers that earlier tests left."""
    with tempfile.TemporaryDirectory() as directory:
        if IN_NAMESPACES:
            cluster = NamespaceCluster(Path(directory), tmp_path_factory.getbasetemp())
        else:
            cluster = LoopbackCluster(Path(directory))
        with closing(cluster):
            cluster.start_scheduler()
            if IN_NAMESPACES:
                cluster.add_worker(NUMBA_CPU_NAME="generic")
            yield cluster


@pytest.fixture
def three_worker_cluster(cluster):
    cluster.scale(3)
    return cluster


@pytest.fixture
def session(three_worker_cluster):
    with open_session(three_worker_cluster.address, three_worker_cluster.tls) as session:
        yield session
