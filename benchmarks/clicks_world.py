"""The simulated visitors of the client's and the server's benchmarks."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]


@dataclass(frozen=True)
class World:
    contexts: Array  # rounds × features
    rates: Array  # rounds × arms, hidden from the bandit


def clicks(rng: np.random.Generator, rounds: int) -> World:
    """Ten arms near a click rate of 2%, which depends on five features of the context."""
    slopes = rng.normal(0, 0.25, (5, 1)) + rng.normal(0, 0.25, (5, 10))
    intercepts, contexts = rng.normal(-4.1, 0.3, 10), rng.standard_normal((rounds, 5))
    return World(contexts, 1 / (1 + np.exp(-intercepts - contexts @ slopes)))
