"""Connecting to a scheduler: address syntax, timeouts, the first request and its errors.

Importing this module does not import Dask.
"""

import asyncio
import math
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from annot.errors import ClusterError, ClusterUnavailableError, UsageError
from annot.parallel.build_id import get_build_id

# The key of the build id in the scheduler's metadata.
BUILD_METADATA_KEY = "annot-build"

_DEFAULT_WAIT_SECONDS = 30.0
_MAX_CONNECT_SECONDS = 10.0


def parse_host(address: object) -> str:
    """Return the host of `address`; raise `UsageError` unless its form is tls://HOST:PORT."""
    with suppress(ValueError):
        parts = urlsplit(address if isinstance(address, str) else "")
        has_only_host_and_port = address == f"tls://{parts.netloc}" and "@" not in parts.netloc
        if has_only_host_and_port and parts.hostname and parts.port:
            return parts.hostname
    raise UsageError(
        f"a cluster address must be tls://HOST:PORT, as `annot cluster scheduler` prints it, not "
        f"{address!r}"
    )


def get_wait_timeout() -> float:
    """Return the seconds to wait for a worker, or for a scheduler that does not answer.

    Raises:
        UsageError: If `ANNOT_WAIT` is set, and is not a positive number.
    """
    setting = os.environ.get("ANNOT_WAIT") or _DEFAULT_WAIT_SECONDS
    with suppress(ValueError):
        if 0 < float(setting) < math.inf:
            return float(setting)
    raise UsageError(f"ANNOT_WAIT must be a number of seconds above 0, not {setting!r}")


def get_connect_timeout() -> float:
    """Return the seconds to wait for a connection to open or close."""
    return min(get_wait_timeout(), _MAX_CONNECT_SECONDS)


async def fetch_scheduler_build(
    address: str, connection_args: Mapping[str, Any], tls_directory: Path, timeout: float
) -> str:
    """Check that a scheduler answers at `address`, and return its build id.

    Args:
        address: The scheduler, as tls://HOST:PORT.
        connection_args: Dask's TLS arguments for the role of this process.
        tls_directory: The directory of the certificates, for error messages.
        timeout: The seconds to wait for the connection, and again for the answer.

    Raises:
        ClusterUnavailableError: If nothing answers in time.
        ClusterError: If the TLS handshake fails, or `address` is that of a worker.
    """
    from distributed import rpc
    from distributed.comm import CommClosedError

    try:
        async with (
            asyncio.timeout(2 * timeout),
            rpc(address, timeout=timeout, connection_args=connection_args) as server,
        ):
            if scheduler_address := (await server.identity()).get("scheduler"):
                raise ClusterError(f"{address} is a worker; its scheduler is {scheduler_address}")
            return await server.get_metadata(keys=[BUILD_METADATA_KEY], default="an unknown build")
    except CommClosedError as error:
        raise ClusterError(
            f"no secure connection to {address}: the certificates in {tls_directory} are another "
            "cluster's or have expired, or that is not an annot scheduler"
        ) from error
    except OSError as error:
        raise ClusterUnavailableError(
            f"no scheduler answered at {address} within {timeout:g} s; check the address and the "
            "firewall, or start one with `annot cluster scheduler`"
        ) from error


def check_scheduler_build(identity: Mapping[str, Any], address: str) -> None:
    """Raise `ClusterError` unless `identity["build"]`, of the scheduler at `address`, is ours."""
    if identity["build"] != get_build_id():
        raise ClusterError(
            f"the scheduler at {address} runs {identity['build']}, and this is {get_build_id()}; "
            "install the same version on every host, and restart the scheduler and its workers"
        )
