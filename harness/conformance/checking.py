"""Putting rules through the checks, in workers, so that a crash or a hang is one more finding."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from algorithms.contract import Rule
from algorithms.parameters import Parameter, checked
from algorithms.registry import rules as registry
from harness import specs
from harness.conformance import checks
from harness.conformance.finding import PASSED, Finding, Verdict
from harness.conformance.problems import packed_family, with_family
from harness.conformance.runs import runs_whole
from harness.conformance.speed import speed
from harness.measuring.measurement import Measurement
from harness.plugins import load_plugin, plugin_files
from harness.sweeps.workers.hashing import CodeHash
from harness.sweeps.workers.payload import Payload
from harness.sweeps.workers.protocol import Job, Settings
from harness.sweeps.workers.runner import Runner
from harness.sweeps.workers.worker import version

TIMEOUT = 30.0
Plugins = Iterable[str | os.PathLike[str]]
Check = Callable[[Rule], Any]

_CHECKS = (
    checks.running,
    checks.compilation,
    checks.inputs,
    checks.repeatability,
    checks.checkpoints,
    checks.clock,
    checks.learning,
    checks.flops,
    speed,
)
_ONLY_IF_STEPPED = (checks.checkpoints, checks.flops)
_NEEDED_BY_ALL = (checks.running, checks.compilation)
_NEEDS = {checks.checkpoints: checks.repeatability}


def check(algorithms: Any = None, *, plugins: Plugins = (), timeout: float = TIMEOUT) -> list[Finding]:
    """What is found by each check of each rule. A rule conforms if none has the status "failed".

    With no algorithms named, those of the plug-ins are checked, or with no plug-ins all that are
    registered. `timeout` is the seconds that one check may take, apart from compiling.
    """
    return list(findings(algorithms, plugins=plugins, timeout=timeout))


def findings(algorithms: Any = None, *, plugins: Plugins = (), timeout: float = TIMEOUT) -> Iterator[Finding]:
    """As `check`, but each finding as soon as it is made."""
    timeout = checked("timeout", timeout, float, Parameter(None, above=0, most=10**8))
    files = plugin_files(plugins)
    added = [name for file in files for name in load_plugin(file) if name in registry]
    named = [] if algorithms is None else specs.expand(algorithms, registry)
    if files and not (added or named):
        raise ValueError('The plug-ins register no rule. Put @register("name") above the class of each.')
    rules = named or specs.expand(added or list(registry), registry)
    payload = Payload(is_local=True)
    indices = [payload.add(rule, CodeHash(rule, type(rule).__module__)) for rule in rules]
    families = [packed_family(rule, payload) for rule in rules]
    # The second process keeps the values of its own import, which shows random numbers drawn there.
    first, second = (
        Runner(Settings(each, timeout, True, version()))
        for each in (payload, dataclasses.replace(payload, values={}))
    )
    with contextlib.closing(first), contextlib.closing(second):
        for rule, index, family in zip(rules, indices, families, strict=True):
            yield from _examine(rule, *(functools.partial(_ask, on, index, family) for on in (first, second)))


class _Broke(Exception):
    """The rule raised, crashed or hung."""


def _ask(runner: Runner, index: int, family: bytes, check: Check, counting: bool = False) -> Any:
    job = Job("call", rule=index, function=functools.partial(with_family, family, check))
    [(_, answer)] = runner.answers([job], counting)
    if isinstance(answer, Measurement):
        hint = " If it is only slow, raise the time-out." if answer.row["status"] == "timeout" else ""
        raise _Broke(answer.row["message"] + hint)
    return answer


def _examine(rule: Rule, ask: Callable[..., Any], ask_second: Callable[..., Any]) -> Iterator[Finding]:
    def verdict_of(check: Check) -> Verdict:
        if check is checks.flops:
            return ask(checks.flops_by_path) or ask_second(check, counting=True)
        if (verdict := ask(check)) != PASSED or check is not checks.repeatability:
            return verdict
        # A counting process compiles everything again, so it serves here only if it is needed later.
        counting = not (runs_whole(rule) or ask(checks.flops_by_path))
        return checks.across_processes(ask(checks.briefest_run), ask_second(checks.briefest_run, counting))

    failed, can_run = set(), True
    for each in _CHECKS:
        verdict: Verdict
        if runs_whole(rule) and each in _ONLY_IF_STEPPED:
            verdict = "skipped", "It is one-shot." if rule.one_shot else "It owns its loop."
        elif not can_run or _NEEDS.get(each) in failed:
            verdict = "skipped", "Fix the failure above first."
        else:
            try:
                verdict = verdict_of(each)
                can_run = each not in _NEEDED_BY_ALL or verdict == PASSED
            except _Broke as error:
                verdict, can_run = ("failed", f"The rule did not run to the end. {error}"), False
        if verdict[0] == "failed":
            failed.add(each)
        yield Finding(rule.spec, each.__name__, *verdict)
