"""The checks. Each takes a rule, and runs in a worker."""

import inspect
import math
from collections.abc import Iterator
from typing import Any

from algorithms.contract import Optimiser, Rule
from algorithms.sources import is_own
from harness.conformance.finding import PASSED, Verdict
from harness.conformance.off_clock import work_off_the_clock
from harness.conformance.problems import checks_of
from harness.conformance.runs import RAGGED, Run, budgets, code_path, short_run
from harness.families.family import Checks
from harness.measuring.measure import measure
from harness.measuring.task import Task
from harness.measuring.trial import owns_loop, warm_up

FLOP_TOLERANCE = 0.02
_GENERAL_PATHS = ("numba", "numpy")
_LONGER, _ATTEMPTS = 10, 3  # steps meant for large networks can be a hundredth of what suits an easy problem
_LEAST_FALL = 0.01  # of the error, over the last nine tenths of a run; less is a plateau
_LONGEST_SECONDS = 5.0  # of a lengthened run, which keeps the check well within its time-out


def _cases(rule: Rule) -> Iterator[tuple[Task, int]]:
    for problem in checks_of(rule).easy:
        task = problem.task(0)
        task.prepare()
        yield from ((task, budget) for budget in budgets(rule, task))


def running(rule: Rule) -> Verdict:
    """It runs at all."""
    try:
        for task, budget in _cases(rule):
            short_run(rule, task, budget, reads_out=True)
    except NotImplementedError:
        method = "solve" if owns_loop(rule) else "advance"
        if inspect.getmodule(getattr(rule, method)) is inspect.getmodule(Rule):
            return "failed", f"It has no method {method}. Define one, which learns from what it is given."
        raise
    return PASSED


def compilation(rule: Rule) -> Verdict:
    """Once a run has been done, doing it again compiles nothing."""
    for task, budget in _cases(rule):
        if all(short_run(rule, task, budget).compiled for _ in range(2)):
            return "failed", (
                "Numba compiles in every run, so the compiler would be timed. Define each kernel once, at "
                "the top level of the file, and pass it the parameters as arguments."
            )
    return PASSED


def inputs(rule: Rule) -> Verdict:
    """X and T are as they were."""
    if isinstance(rule, Optimiser):
        return "skipped", "An optimiser is given no data."
    for task, budget in _cases(rule):
        if written := short_run(rule, task, budget).written:
            return "failed", (
                f"advance writes to {' and '.join(sorted(written, reverse=True))}, which it may only read. "
                "A row is a view, so `x -= …` changes X too. Work on a copy."
            )
    return PASSED


def repeatability(rule: Rule) -> Verdict:
    """One seed gives one result, whatever ran before."""
    for task, budget in _cases(rule):
        first, _, again = (short_run(rule, task, budget, seed=seed) for seed in (0, 1, 0))
        if gap := first.gap(again):
            return "failed", (
                f"Two runs with one seed gave weights that differ by {gap:.2g} of their size. Draw random "
                "numbers from np.random.default_rng(setup.seed), and keep all that changes in the state "
                "that start returns, not in globals or on the class."
            )
    return PASSED


def briefest_run(rule: Rule) -> Run:
    """A run to compare between processes."""
    return short_run(rule, *next(_cases(rule)))


def across_processes(first: Run, second: Run) -> Verdict:
    """Two processes agree. Their rounding may differ, since one that counts flops has a single lane."""
    if (gap := first.gap(second)) > 1e-5:
        return "failed", (
            f"Two processes gave weights that differ by {gap:.2g} of their size, with one seed. Draw no "
            "random numbers when the file is imported: draw them in start, from setup.seed."
        )
    return PASSED


def checkpoints(rule: Rule) -> Verdict:
    """Neither where the work is cut nor reading out changes the weights."""
    for task, budget in _cases(rule):
        cut = short_run(rule, task, budget, lengths=RAGGED)
        if gap := cut.gap(short_run(rule, task, budget)):
            return "failed", (
                f"Many short calls of advance and one long call gave weights that differ by {gap:.2g} of "
                "their size, so results would depend on the checkpoints. Do nothing once a call: keep "
                "counters, and any unfinished batch or iteration, in the state."
            )
        if cut.gap(short_run(rule, task, budget, lengths=RAGGED, spoils=True)):
            return "failed", (
                "The rule keeps a view of X or T after advance returns, when the harness fills that memory "
                "with other samples. Copy the rows that it needs later."
            )
        if gap := cut.gap(short_run(rule, task, budget, lengths=RAGGED, reads_out=True)):
            return "failed", (
                f"Reading the rule out changed its later weights by {gap:.2g} of their size. The methods "
                "weights, diagnostics and finished must leave the state as it is: work on a copy."
            )
    return PASSED


def clock(rule: Rule) -> Verdict:
    """All its learning is done while it is timed."""
    chosen = checks_of(rule)
    for problem in (chosen.easy[0], chosen.sized[-1]):
        warm_up(rule, task := problem.task(0), 0, each_shape=True)
        if found := work_off_the_clock(rule, task):
            return "failed", (
                f"It learns off the clock. {found} Only start and advance are timed, so finish all the "
                "work in them. Wait there for threads, and for a library that computes asynchronously."
            )
    return PASSED


def learning(rule: Rule) -> Verdict:
    """It learns easy problems, however small its steps."""
    chosen, verdict = checks_of(rule), PASSED
    for problem in chosen.easy:
        row, epochs, is_falling = _learn_patiently(rule, problem.task(0), chosen)
        if row["status"] == "diverged":
            return (
                "failed",
                f"It diverged on the easy problem {problem.spec}. {row['message']} {_advice(rule)}",
            )
        if row["error"] <= chosen.learned:
            verdict = ("note", remark) if (remark := chosen.remark(row)) else verdict
            continue
        found = f"Its error on the easy problem {problem.spec} is {row['error']:.2g} after {epochs:,g} epochs"
        if not is_falling:
            return "failed", f"{found}, and has stopped short of {chosen.learned}. {_advice(rule)}"
        verdict = "note", f"{found}, and is still falling towards {chosen.learned}. Larger steps may suit it."
    return verdict


def _learn_patiently(rule: Rule, task: Task, chosen: Checks) -> tuple[dict[str, Any], float, bool]:
    """The row and the epochs of a run, lengthened while its error falls, and whether it still does."""
    for epochs in (chosen.epochs * _LONGER**attempt for attempt in range(_ATTEMPTS)):
        measured = measure(rule, task, 0, epochs, (epochs / _LONGER,))
        row = measured.row
        if row["status"] == "diverged" or row["error"] <= chosen.learned:
            return row, epochs, False
        is_falling = row["error"] < (1 - _LEAST_FALL) * measured.curve(task.main_error)[0]
        if not is_falling or _LONGER * row["seconds"] > _LONGEST_SECONDS:
            break
    return row, epochs, is_falling


def _advice(rule: Rule) -> str:
    """What to look at in a rule that does not learn, among the things that its author wrote."""
    suspects = ["the sign of the update"]
    if rule.steps != "adaptive":
        suspects.append("the size of its step")
    if owns_loop(rule):
        suspects.append("that solve calls report(w) at each iterate")
    elif is_own(getattr(getattr(rule, "advance", None), "__module__", "")):
        suspects.append("that update returns the new weights, not their change")
    else:
        suspects.append("that advance changes the state in place: `W += …`, not `W = W + …`")
    return f"Check {', '.join(suspects[:-1])}, and {suspects[-1]}."


def flops_by_path(rule: Rule) -> Verdict | None:
    """The verdict on flops, if the rule's code path decides it and so nothing need be measured."""
    paths = [code_path(rule, problem.task(0)) for problem in checks_of(rule).sized]
    for path in (each for each in paths if each.uncounted):
        remedy = "--count-flops counts a run as it goes, if the cost of all that it calls is known."
        return "note", f"It has no count of flops, as {path.uncounted}. {remedy}"
    # The general path's count is made by running it, and is not declared.
    return PASSED if all(path.name in _GENERAL_PATHS for path in paths) else None


def flops(rule: Rule) -> Verdict:
    """The declared count is what the compiled code executes. This needs a counting process."""
    from harness.measuring.flops.counting import Unseen, counts_of

    is_batch, lines, is_wrong, is_declared = isinstance(rule, Optimiser), [], False, True
    for problem in checks_of(rule).sized:
        task = problem.task(0)
        if code_path(rule, task).name in _GENERAL_PATHS:
            continue
        try:
            samples, measured, declared = (
                each[-1] for each in counts_of(rule, task, 0, 40 if is_batch else 20, 5)
            )
        except Unseen as reason:
            return "note", f"Its flops cannot be measured, so any count is taken on trust: {reason}"
        units = max(samples / task.rows if is_batch else samples, 1)
        sizes = ", ".join(f"{name}={size}" for name, size in task.sizes.items())
        is_declared = is_declared and not math.isnan(declared)
        is_wrong = is_wrong or abs(declared - measured) > FLOP_TOLERANCE * measured
        claim = f", {declared / units:,.1f} declared ({declared / measured - 1:+.1%})" * bool(is_declared)
        lines.append(f"{sizes}: {measured / units:,.1f} measured{claim}")
    unit = "an evaluation, the objective's included" if is_batch else "a sample"
    table = "\n".join([f"Flops {unit}:", *lines])
    if is_wrong:
        advice = "advance must return the flops of that call alone."
        return "failed", f"The declared count is off by more than {FLOP_TOLERANCE:.0%}. {advice} {table}"
    if not is_declared:
        return "note", f"It declares no count. Return one from advance, or run with --count-flops. {table}"
    return PASSED
