"""Telling the author of a rule when it runs far below the built-in ones, and why that is likely."""

import math
import re
import sys
from types import FrameType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from algorithms.contract import Optimiser, Rule
from algorithms.kernels.numba_internals import counting_allocations, uses_fastmath
from algorithms.registry import rules
from algorithms.sources import is_own
from harness.conformance.finding import PASSED, Verdict
from harness.conformance.problems import checks_of
from harness.conformance.runs import code_path
from harness.families.contract import Problem
from harness.measuring.task import Task
from harness.measuring.trial import begin, owns_loop, step_of, warm_up

FAR_BELOW = 4.0
"""How many times slower than a built-in rule deserves a remark."""
_LONG_ENOUGH = 2e-3
_BLAS = re.compile(r"@numba_xx(dot|gemv|gemm|nrm2)\b")


def speed(rule: Rule) -> Verdict:
    """It never fails, and a slow rule's numbers are still true. But its seconds then judge its code."""
    sized = checks_of(rule).sized
    problem, paths = sized[len(sized) // 2], (code_path(rule, each.task(0)) for each in sized)
    if path := next((each for each in paths if each.reason), None):
        how = "by Numba" if path.name == "numba" else "in NumPy"
        return (
            "passed",
            f"But it runs {how}, which is slower than vector code, so compare samples. {path.reason}",
        )
    if not _is_low_level(rule) or (reference := _reference(rule, problem)) is None:
        return "skipped", "It has no loop of its own to compare with a built-in rule's."
    task = problem.task(0)
    with np.errstate(all="ignore"):
        own, built_in = _pace(rule, task), _pace(reference, task)
        which, unit = (1, "samples") if math.isnan(own[0] + built_in[0]) or not own[0] else (0, "flops")
        if own[which] * FAR_BELOW >= built_in[which]:
            return PASSED
        reasons = likely_reasons(rule, task)
    if not isinstance(rule, Optimiser):
        reasons.append(
            "As a formula, which `learnbench new` starts, it would get the built-in rules' kernel."
        )
    return "passed", (
        f"But it is slow: {own[which]:.2g} {unit} a second on {problem.spec}, where {reference.name} does "
        f"{built_in[which]:.2g}. Its seconds say more of its code than of its rule, so compare samples or "
        f"flops. {' '.join(reasons)}"
    )


def _is_low_level(rule: Rule) -> bool:
    """Whether the rule's `advance` is its author's own."""
    return not (rule.one_shot or owns_loop(rule) or is_own(rule.advance.__module__))  # type: ignore[attr-defined]


def _reference(rule: Rule, problem: Problem) -> Rule | None:
    """The first built-in rule of its kind that suits the problem."""
    built_in = (cls for _, cls in sorted(rules.items()) if is_own(cls.__module__) and not cls.baseline)
    peers = (cls() for cls in built_in if issubclass(cls, Optimiser) == isinstance(rule, Optimiser))
    return next(filter(problem.accepts, peers), None)


def _pace(rule: Rule, task: Task) -> tuple[float, float]:
    """Flops and samples a second, `start` apart, in the quickest of three runs."""
    warm_up(rule, task, 0)

    def run(steps: int) -> tuple[float, float, float]:
        trial = begin(rule, task, 0, steps * step_of(rule, task))
        started = trial.seconds
        trial.advance_to(trial.budget)
        return max(trial.seconds - started, 1e-9), trial.flops, trial.samples

    for steps in (32, 256, 2048):
        seconds, flops, samples = min(run(steps) for _ in range(3))
        if seconds > _LONG_ENOUGH:
            break
    return flops / seconds, samples / seconds


def likely_reasons(rule: Rule, task: Task) -> list[str]:
    """What slows the rule, as far as it shows in counts and in its compiled code."""
    unit, steps, lines = "evaluation" if isinstance(rule, Optimiser) else "sample", 512, 0

    def count_lines(_frame: FrameType, event: str, _: Any) -> Any:
        nonlocal lines
        lines += event == "line"
        return count_lines

    trial = begin(rule, task, 0, steps * step_of(rule, task))
    tracer = sys.gettrace()
    with counting_allocations() as allocations_so_far:
        sys.settrace(count_lines)
        try:
            trial.advance_to(trial.budget)
        finally:
            sys.settrace(tracer)
        allocations = allocations_so_far()
    done = max(trial.samples / step_of(rule, task), 1)
    if lines >= done:
        return [
            f"The interpreter runs {lines / done:.0f} lines for each {unit}. Move the loop into a kernel."
        ]
    if not (kernels := _kernels(rule)):
        return ["It seems to call a library from the interpreter, where each call costs microseconds."]
    symptoms = {
        f"It allocates {allocations / done:.0f} array(s) for each {unit}: an expression such as `w += a * r` "
        "makes a new one. Write loops over the elements, and keep work arrays in the state.": (
            allocations >= done / 2
        ),
        "It calls BLAS, through `@` or `np.dot`. On short vectors the call costs more than the sum: "
        "write a loop.": any(map(_calls_blas, kernels)),
        "Plain `njit` may not reorder a sum, so it cannot vectorise one. Use `algorithms.kernel`.": any(
            not uses_fastmath(each) for each in kernels
        ),
    }
    return [text for text, is_seen in symptoms.items() if is_seen] or [
        "Its inner loops may not be vectorised. Run each along a contiguous row, with no branch inside."
    ]


def _calls_blas(kernel: Any) -> bool:
    """It is compiled again, since code from the disk cannot be inspected."""
    again = numba.njit(list(kernel.signatures))(kernel.py_func)
    return any(_BLAS.search(code) for code in again.inspect_llvm().values())


def _kernels(rule: Rule) -> list[Any]:
    """The user's kernels that the rule's `advance` names, and those that they name, once compiled."""
    found: list[Any] = []
    functions = [vars(cls)["advance"] for cls in type(rule).__mro__ if "advance" in vars(cls)]
    while functions:
        function = functions.pop()
        for name in getattr(getattr(function, "__code__", None), "co_names", ()):
            each = function.__globals__.get(name)
            if is_jitted(each) and each not in found and not is_own(each.py_func.__module__ or ""):
                found.append(each)
                functions.append(each.py_func)
    return [each for each in found if each.signatures]
