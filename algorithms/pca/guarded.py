"""A scheduled PCA rule that runs as a compiled `Learner`, under the safeguards if it has them."""

import sys
import weakref
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple

import numpy as np

from algorithms.contract import Array, Setup
from algorithms.kernels.jit import tracing
from algorithms.kernels.learner import Learner
from algorithms.kernels.simd import LANES
from algorithms.pca import groups, safeguards
from algorithms.pca.groups import Saved
from algorithms.pca.scheduled import ScheduledPCARule
from algorithms.sources import is_own

# The shortest wait between checks, in samples. A check costs about as much as a sample for each unit.
_MIN_WAIT, _MIN_WAIT_PER_UNIT = 64, 4
_MEMORIES_A_WAIT = 4  # the longest wait of a rule that forgets, so that it is checked soon after a change
# The share of its squared length that a sound row has outside the span of those before it. Eigenvectors are
# orthogonal, while the rows of a rule that learns only a subspace need merely be independent.
_MIN_OUTSIDE_ORDERED, _MIN_OUTSIDE_SUBSPACE = 0.5, 0.01
_CACHE_SIZE = 4096  # rules and sizes, so that a long search does not fill the memory


class _Compiled(NamedTuple):
    """What is the same in every run of a rule at one size."""

    rule: "Guarded"
    head: Array
    length: int
    is_stateless: bool


_compiled: dict[tuple[Any, ...], _Compiled] = {}


@dataclass(slots=True)
class GuardedState:
    """The arrays that `groups` describes, and the samples between checks."""

    work: Array
    groups: groups.Groups
    basis: Array
    is_stateless: bool
    wait: int
    until_check: int
    feed: Any
    setup: Setup
    seen: int = 0
    saved: Saved | None = None
    """A copy or a pickle has this, and no `work` or `feed` until its rule binds it."""

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        kept = {each.name: getattr(self, each.name) for each in fields(self)}
        saved = self.saved or groups.save(self.work, self.groups)
        return None, kept | {"work": None, "feed": None, "saved": saved}


def _shortest_wait(units: int) -> int:
    return max(_MIN_WAIT, _MIN_WAIT_PER_UNIT * units)


class Guarded(ScheduledPCARule):
    """Subclasses give `learner`. The rows are checked as the samples seen double, or every few memories."""

    resettable: ClassVar[bool] = False
    """Its further state only sums up recent samples, so the safeguards may start it afresh at any check."""

    def learner(self, m: int, n: int) -> tuple[Learner, bool]:
        """The compiled rule, and whether W is all its state."""
        raise NotImplementedError

    def start(self, setup: Setup) -> GuardedState:
        state = self._start(self._find(setup), setup)
        if setup.variances is not None:
            extra = np.concatenate([[0.0], setup.variances, np.zeros(LANES)])
            groups.load(state.work, state.groups[0], state.basis, extra)
        return state

    def bound(self, state: GuardedState) -> Array:
        """The state's `work`, which a copy or a pickle first gets from this process's learner."""
        if state.saved:
            found = self._find(state.setup)
            state.work = groups.restore(state.saved, found.head, found.length, state.groups, state.basis)
            state.feed = groups.feed_all if state.work[groups.GROUPS] > 1 else groups.feed_first
            state.saved = None
        return state.work

    def _find(self, setup: Setup) -> _Compiled:
        rule = self.in_run(setup)
        key = type(self), self.spec, setup.weights.shape, rule._run_shape
        found = _compiled.get(key)
        # A user's formula may read values that have changed since another instance of it was traced.
        if found is None or not (found.rule is self or is_own(type(self).__module__)):
            with tracing():
                found = rule._compile(setup)._replace(rule=self)
            if rule is not self:
                weakref.finalize(self, lambda: rule)  # its learner lasts only as long as it does
            if len(_compiled) >= _CACHE_SIZE:
                _compiled.clear()
            _compiled[key] = found
        return found

    def _compile(self, setup: Setup) -> _Compiled:
        m, n = setup.weights.shape
        learner, is_stateless = self.learner(m, n)
        head, length = groups.head_and_length(learner, m, n, self.steps == "adaptive", self.has_safeguards)
        found = _Compiled(self, head, length, is_stateless)
        if self.has_safeguards and not safeguards.check.signatures:  # or a first run would start again
            state, zeros = self._start(found, setup), np.zeros((1, n))
            self._check(state, zeros)
            groups.feed_all(state.work, state.groups, state.basis, zeros)
        return found

    def _start(self, found: _Compiled, setup: Setup) -> GuardedState:
        work, records, basis = groups.start(
            found.head, found.length, np.ascontiguousarray(setup.weights, np.float64)
        )
        wait = _shortest_wait(len(basis)) if found.head[groups.IS_GUARDED] else sys.maxsize
        return GuardedState(work, records, basis, found.is_stateless, wait, wait, groups.feed_first, setup)

    def advance(self, state: GuardedState, X: Array) -> float:
        work, flops = self.bound(state), 0.0
        while len(X) >= state.until_check:
            piece, X = X[: state.until_check], X[state.until_check :]
            flops += state.feed(work, state.groups, state.basis, piece) + self._check(state, piece)
        state.until_check -= len(X)
        return flops + state.feed(work, state.groups, state.basis, X)

    def _check(self, state: GuardedState, piece: Array) -> float:
        state.seen += state.wait
        rotates = not self.ordered and self.rate_is != "a share of the past"
        min_outside = _MIN_OUTSIDE_ORDERED if self.ordered else _MIN_OUTSIDE_SUBSPACE
        traits = min_outside, rotates, state.is_stateless, state.is_stateless or self.resettable
        sample = piece[-1:].copy()  # the piece may be read-only, which would compile again
        flops = safeguards.check(
            state.work, state.groups, state.basis, sample, state.seen, state.wait, *traits
        )
        is_deflated = state.work[groups.GROUPS] > 1
        state.feed = groups.feed_all if is_deflated else groups.feed_first
        longest = sys.maxsize
        if self.memory:
            longest = max(int(_MEMORIES_A_WAIT * self.memory), _shortest_wait(len(state.basis)))
        state.wait = state.until_check = min(state.seen // 2 if is_deflated else state.seen, longest)
        return flops

    def weights(self, state: GuardedState) -> Array:
        return groups.read(self.bound(state), state.groups, state.basis)[0]

    def diagnostics(self, state: GuardedState) -> dict[str, float]:
        work, pending = self.bound(state), 0
        if work[groups.IS_GUARDED]:  # rows out of bounds are already read out as they will be restarted
            pending = groups.read(work, state.groups, state.basis)[1]
        return {
            "restarts": work.item(groups.RESTARTS) + pending,
            "rotations": work.item(groups.ROTATIONS),
            "groups": work.item(groups.GROUPS),
        }
