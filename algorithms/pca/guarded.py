"""A scheduled PCA rule that runs as a compiled `Learner`, under the safeguards if its steps are adaptive."""

import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from algorithms.contract import Array, Setup
from algorithms.kernels.jit import tracing
from algorithms.kernels.learner import Learner
from algorithms.pca import groups, safeguards
from algorithms.pca.scheduled import Scheduled
from algorithms.sources import is_own

_FIRST_CHECK = 64
_MOST_KEPT = 4096


class _Compiled(NamedTuple):
    """What is the same in every run of a rule at one size."""

    rule: "Guarded"
    head: Array
    length: int
    is_stateless: bool


_compiled: dict[tuple[type, str, tuple[int, ...]], _Compiled] = {}


@dataclass(slots=True)
class State:
    """The arrays that `groups` describes, and the samples between checks."""

    work: Array
    groups: groups.Groups
    basis: Array
    is_stateless: bool
    wait: int
    until_check: int
    teach: Any
    seen: int = 0


class Guarded(Scheduled):
    """Subclasses give `learner`. The rows are checked as the samples seen double, or every few memories."""

    def learner(self, m: int, n: int) -> tuple[Learner, bool]:
        """The compiled rule, and whether W is all its state."""
        raise NotImplementedError

    def start(self, setup: Setup) -> State:
        key = type(self), self.spec, setup.weights.shape
        found = _compiled.get(key)
        # A user's formula may read values that have changed since another instance of it was traced.
        if found is None or not (found.rule is self or is_own(type(self).__module__)):
            with tracing():
                found = self._compile(setup.weights)
            if len(_compiled) >= _MOST_KEPT:
                _compiled.clear()
            _compiled[key] = found
        return self._start(found, setup.weights)

    def _compile(self, weights: Array) -> _Compiled:
        m, n = weights.shape
        learner, is_stateless = self.learner(m, n)
        head, length = groups.head_and_length(learner, m, n, self.steps == "adaptive")
        found = _Compiled(self, head, length, is_stateless)
        if self.steps == "adaptive" and not safeguards.check.signatures:  # or a first run would start again
            state, zeros = self._start(found, weights), np.zeros((1, n))
            self._check(state, zeros)
            groups.teach_all(state.work, state.groups, state.basis, zeros)
        return found

    def _start(self, found: _Compiled, weights: Array) -> State:
        work, records, basis = groups.start(
            found.head, found.length, np.ascontiguousarray(weights, np.float64)
        )
        wait = max(_FIRST_CHECK, 4 * len(weights)) if found.head[groups.IS_GUARDED] else sys.maxsize
        return State(work, records, basis, found.is_stateless, wait, wait, groups.teach_first)

    def advance(self, state: State, X: Array) -> float:
        flops = 0.0
        while len(X) >= state.until_check:
            piece, X = X[: state.until_check], X[state.until_check :]
            flops += state.teach(state.work, state.groups, state.basis, piece) + self._check(state, piece)
        state.until_check -= len(X)
        return flops + state.teach(state.work, state.groups, state.basis, X)

    def _check(self, state: State, piece: Array) -> float:
        state.seen += state.wait
        turns = not self.ordered and self.rate_is != "a share of the past"
        traits = 0.5 if self.ordered else 0.01, turns, state.is_stateless
        sample = piece[-1:].copy()  # the piece may be read-only, which would compile again
        flops = safeguards.check(
            state.work, state.groups, state.basis, sample, state.seen, state.wait, *traits
        )
        is_deflated = state.work[groups.GROUPS] > 1
        state.teach = groups.teach_all if is_deflated else groups.teach_first
        longest = (
            max(int(4 * self.memory), _FIRST_CHECK, 4 * len(state.basis)) if self.memory else sys.maxsize
        )
        state.wait = state.until_check = min(state.seen // 2 if is_deflated else state.seen, longest)
        return flops

    def weights(self, state: State) -> Array:
        return groups.read(state.work, state.groups, state.basis)

    def diagnostics(self, state: State) -> dict[str, float]:
        return {"restarts": state.work.item(groups.RESTARTS), "groups": state.work.item(groups.GROUPS)}
