"""A scheduled PCA rule that runs as a compiled `Learner`, under the safeguards if it has them."""

import sys
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from algorithms.contract import Array, CodePath, Setup
from algorithms.kernels.learner import Learner
from algorithms.kernels.simd import LANES
from algorithms.pca import groups, safeguards
from algorithms.pca.scheduled import ScheduledPCARule, prepared

# The shortest wait between checks, in samples. A check costs about as much as a sample for each unit.
_MIN_WAIT, _MIN_WAIT_PER_UNIT = 64, 4
_MEMORIES_A_WAIT = 4  # the longest wait of a rule that forgets, so that it is checked soon after a change
# The share of its squared length that a sound row has outside the span of those before it. Eigenvectors are
# orthogonal, while the rows of a rule that learns only a subspace need merely be independent.
_MIN_OUTSIDE_ORDERED, _MIN_OUTSIDE_SUBSPACE = 0.5, 0.01


class Core(NamedTuple):
    """A rule's learner at one size."""

    learner: Learner
    is_stateless: bool = False
    """W is all its state."""
    path: CodePath = CodePath()
    owner: Any = None
    """What must live for as long as the learner is called."""


class _Compiled(NamedTuple):
    """What is the same in every run of a rule at one size."""

    core: Core
    head: Array
    length: int
    layout: tuple[Any, ...]
    """What a saved state must have been made with."""


@dataclass
class GuardedState:
    """The arrays that `groups` describes, and the samples between checks."""

    work: Array
    groups: groups.Groups
    basis: Array
    wait: int
    until_check: int
    setup: Setup
    layout: tuple[Any, ...]
    core: Core | None
    """A copy or a pickle has none until its rule binds it, since an address holds in one process only."""
    seen: int = 0
    is_deflated: bool = False

    def __getstate__(self) -> dict[str, Any]:
        work = groups.saved(self.work, self.groups, self.core.learner) if self.core else self.work
        return vars(self) | {"work": work, "core": None}


def _shortest_wait(units: int) -> int:
    return max(_MIN_WAIT, _MIN_WAIT_PER_UNIT * units)


def _feed(state: GuardedState, X: Array) -> float:
    feed = groups.feed_all if state.is_deflated else groups.feed_first
    return feed(state.work, state.groups, state.basis, X)


class Guarded(ScheduledPCARule):
    """Subclasses give `core`. The rows are checked as the samples seen double, or every few memories."""

    resettable: ClassVar[bool] = False
    """Its further state only sums up recent samples, so the safeguards may start it afresh at any check."""

    def core(self, m: int, n: int) -> Core:
        raise NotImplementedError

    def start(self, setup: Setup) -> GuardedState:
        state = self._start(self._find(setup), setup)
        if setup.variances is not None:
            extra = np.concatenate([[0.0], setup.variances, np.zeros(LANES)])
            groups.load(state.work, state.groups[0], state.basis, extra)
        return state

    def _bound(self, state: GuardedState) -> Core:
        if not state.core:
            found = self._find(state.setup)
            if found.layout != state.layout:
                raise ValueError(
                    "The rule or the processor has changed since this state was saved. Start again."
                )
            state.work, state.core = groups.restored(state.work, found.head), found.core
        return state.core

    def _find(self, setup: Setup) -> _Compiled:
        rule = self.in_run(setup)
        return prepared.get(self, (setup.weights.shape, rule._run_shape), lambda: rule._compile(setup))

    def _compile(self, setup: Setup) -> _Compiled:
        m, n = setup.weights.shape
        core = self.core(m, n)
        head, length = groups.head_and_length(
            core.learner, m, n, self.steps == "adaptive", self.has_safeguards
        )
        found = _Compiled(core, head, length, (core.owner is None, len(head), length, LANES))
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
        return GuardedState(work, records, basis, wait, wait, setup, found.layout, found.core)

    def advance(self, state: GuardedState, X: Array) -> float:
        self._bound(state)
        flops = 0.0
        while len(X) >= state.until_check:
            piece, X = X[: state.until_check], X[state.until_check :]
            flops += _feed(state, piece) + self._check(state, piece)
        state.until_check -= len(X)
        return flops + _feed(state, X)

    def _check(self, state: GuardedState, piece: Array) -> float:
        state.seen += state.wait
        rotates = not self.ordered and self.rate_is != "a share of the past"
        min_outside = _MIN_OUTSIDE_ORDERED if self.ordered else _MIN_OUTSIDE_SUBSPACE
        is_stateless = self._bound(state).is_stateless
        traits = min_outside, rotates, is_stateless, is_stateless or self.resettable
        sample = piece[-1:].copy()  # the piece may be read-only, which would compile again
        flops = safeguards.check(
            state.work, state.groups, state.basis, sample, state.seen, state.wait, *traits
        )
        state.is_deflated = state.work.item(groups.GROUPS) > 1
        longest = sys.maxsize
        if self.memory:
            longest = max(int(_MEMORIES_A_WAIT * self.memory), _shortest_wait(len(state.basis)))
        state.wait = state.until_check = min(state.seen // 2 if state.is_deflated else state.seen, longest)
        return flops

    def weights(self, state: GuardedState) -> Array:
        self._bound(state)
        return groups.read(state.work, state.groups, state.basis)[0]

    def code_path(self, state: GuardedState) -> CodePath:
        return self._bound(state).path

    def diagnostics(self, state: GuardedState) -> dict[str, float]:
        self._bound(state)
        work, pending = state.work, 0
        if work[groups.IS_GUARDED]:  # rows out of bounds are already read out as they will be restarted
            pending = groups.read(work, state.groups, state.basis)[1]
        return {
            "restarts": work.item(groups.RESTARTS) + pending,
            "rotations": work.item(groups.ROTATIONS),
            "groups": work.item(groups.GROUPS),
        }
