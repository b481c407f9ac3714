"""What a run needs of a problem: starting weights, samples or an objective, and scores."""

import functools
import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from algorithms.contract import Array, Rule
from algorithms.networks.model import Network
from algorithms.optimisers.objective import Objective
from harness.columns import RESERVED
from harness.measuring.feed import Piece, Source


@functools.lru_cache(maxsize=64)
def key(seed: int, purpose: str) -> int:
    """An independent 64-bit seed for each use of a run's seed."""
    return int.from_bytes(hashlib.blake2b(f"{purpose} {seed}".encode(), digest_size=8).digest())


def random(seed: int, purpose: str) -> np.random.Generator:
    """An independent generator for each use of a run's seed."""
    return np.random.default_rng(key(seed, purpose))


@dataclass
class Scores:
    """The errors at some checkpoints, the main one first, and details of the last."""

    errors: dict[str, Array]
    components: Array | None = None
    pictures: dict[str, Array] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Learned:
    """What a problem's `measures` is given, where its family offers no more."""

    weights: Array


class Task:
    """A problem's data, ready to be learned."""

    rows: int
    """The samples in an epoch."""
    sizes: dict[str, int]
    target: float = np.nan
    start_value: float | None = None
    """The main error at the start. Set it only if its least value is unknown, and so not taken off."""
    network: Network | None = None
    frozen: int = 0
    is_steady: bool = True
    """The truth stays put, so a rule that has finished need not be scored again."""
    is_stream = False
    """Samples are never repeated, so a one-shot rule is given all those so far, and not `whole`."""
    has_samples = True
    """False for a bare objective, which every rule is given as an optimiser is."""
    caveat = ""
    """What readers must be told about this task's scores."""
    snapshot_bytes = 4 << 20
    """The weights that may wait to be scored together."""
    main_error: str = ""
    """The name of the family's main error; with none, it is the first that is scored."""
    reserved: frozenset[str] = RESERVED
    """The columns that neither a measure nor a rule's diagnostics may take."""
    measures: Callable[[Any], Mapping[str, float]] | None = None
    """The problem's own measures of what `learned` gives."""

    def prepare(self) -> None:
        """Do ahead of time the slow work that scoring needs, so that no run's time-out covers it."""

    def initial(self, seed: int) -> Array:
        """The weights that every rule starts from. The caller does not change them."""
        raise NotImplementedError

    def source(self, seed: int) -> Source:
        """The stream of samples."""
        raise NotImplementedError

    def numbered_source(self, seed: int) -> Source:
        """The same stream. Where its rows come round again, each piece ends with their numbers."""
        return self.source(seed)

    def sparse_samples(self) -> Iterable[Any] | None:
        """Where the samples are held sparse, arrays that fix them and take far less time to hash."""
        return None

    def whole(self, seed: int) -> Piece:
        """A copy of all the samples, for a one-shot rule."""
        raise NotImplementedError

    def objective(self) -> Objective:
        """What a batch optimiser minimises."""
        raise NotImplementedError

    def score(self, weights: Array, samples: Array, rule: Rule, seed: int) -> Scores:
        """Score a stack of weights, read out after those numbers of samples; by default, with `errors`."""
        found = [self.errors(each) for each in weights]
        return Scores({name: np.array([each[name] for each in found], np.float64) for name in found[0]})

    def probes(self, budget: int) -> Sequence[int]:
        """The samples after which `accumulated` needs scores, wherever the checkpoints are."""
        return ()

    def accumulated(self, samples: Array, errors: Mapping[str, Array]) -> dict[str, Array]:
        """The errors that depend on the whole curve so far, and not on one set of weights."""
        return {}

    def errors(self, weights: Array) -> Mapping[str, float]:
        """The errors of one set of weights, by name."""
        raise NotImplementedError

    def learned(self, weights: Array, samples: float, rule: Rule) -> Any:
        """What a problem's `measures` is given, for the weights read out after that many samples."""
        return Learned(weights)

    def loss(self, weights: Array) -> float:
        """The loss by which divergence is judged, where there is one."""
        is_scored_singly = type(self).errors is not Task.errors
        return self.errors(weights).get(self.main_error, 0.0) if is_scored_singly else 0.0
