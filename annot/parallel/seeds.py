"""Random streams that depend only on the run's seed and a partition's index."""

from typing import TYPE_CHECKING

from annot.errors import require_integer

if TYPE_CHECKING:
    import numpy as np

MAX_SEED = 2**63 - 1


def validate_seed(seed: int) -> None:
    """Raise `UsageError` unless `seed` is an integer from 0 to `MAX_SEED`."""
    require_integer("seed", seed, 0, MAX_SEED)


def create_rng(seed: int, *spawn_key: int) -> "np.random.Generator":
    """Return the generator of one independent random stream.

    Args:
        seed: The seed of the run.
        *spawn_key: The indices that identify the stream, such as a generation and a block.
    """
    import numpy as np  # Command declarations import this module, and must load quickly.

    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=spawn_key))
