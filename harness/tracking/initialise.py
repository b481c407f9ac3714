"""Setting asv up in a user's repository."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import suites
from harness.tracking.checkout import Checkout
from harness.tracking.suite import TrackedSuite

_CONFIG = Path("asv.conf.json")
_BENCHMARKS = Path("benchmarks/tracked")
_MODULE = '''\
"""What asv tracks. Paths are relative to the repository."""

from pathlib import Path

from harness.tracking import track

track(globals(), Path(__file__).parents[2], suite={suite!r}, plugins={plugins!r})
'''
_FORK_UNSAFE = {"jax", "tensorflow", "torch"}
"""Libraries whose threads leave a forked process hanging."""
_TIMEOUT_SECONDS = 600  # for one benchmark, which may compile and then run every seed; asv's default is 60
_THRESHOLD = 0.1  # the rise that `asv publish` lists as a regression, the same as in `asv continuous`
_TIME_THRESHOLD = 0.3  # wider for times, since a history's commits are not timed side by side


@dataclass(frozen=True)
class Initialised:
    """What `initialise` did."""

    root: Path
    branch: str
    files: list[Path]
    tracked: TrackedSuite
    outside: list[str]
    """The plug-ins that are not in the repository."""


def _git(*arguments: str) -> str:
    """What git prints, or nothing if it fails."""
    done = subprocess.run(["git", *arguments], capture_output=True)
    return "" if done.returncode else os.fsdecode(done.stdout).rstrip("\r\n")


def default_branch() -> str:
    """The remote's default; else a usual name; else the branch of the first commit; else the current one."""
    local = _git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").splitlines()
    remote = _git("symbolic-ref", "refs/remotes/origin/HEAD").removeprefix("refs/remotes/")
    if remote and _git("rev-parse", "--verify", f"refs/remotes/{remote}"):
        return name if (name := remote.removeprefix("origin/")) in local else remote
    first = _git("log", "--walk-reflogs", "--branches", "--grep-reflog=commit (initial)", "--format=%gD")
    names = _git("config", "init.defaultBranch"), "main", "master", first.partition("@{")[0]
    return next((name for name in names if name in local), _git("branch", "--show-current") or "HEAD")


def _from_root(file: str, root: Path) -> str:
    path = Path(file).expanduser().resolve()
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def initialise(suite: str | None, plugins: Sequence[str]) -> Initialised:
    """Write asv's config and the benchmark module at the top of the repository, if all is in order."""
    if not (top := _git("rev-parse", "--show-toplevel")):
        raise ValueError(
            f"{Path.cwd()} is not in a git repository, and asv tracks commits. "
            "Run this in the repository of your rules, or start one with `git init`."
        )
    root = Path(top).resolve()
    files = [_CONFIG, _BENCHMARKS / "__init__.py", _BENCHMARKS / "rules.py"]
    for file in (*files, _CONFIG.with_suffix(".jsonc")):
        if os.path.lexists(root / file):
            raise ValueError(
                f"'{root / file}' already exists, so nothing was written. Edit it, or move it away."
            )
    if suite is not None and suite not in suites.built_in():
        suites.read_suite(suite)  # so that an error names it as it was typed
        suite = _from_root(suite, root)
        suite = f"./{suite}" if suite in suites.built_in() else suite
    plugins = [_from_root(file, root) for file in plugins]
    checkout = Checkout(root)
    checkout.import_first()
    tracked = TrackedSuite(checkout, suite, plugins)
    tracked.check()
    required = {name.partition(".")[0] for rule in tracked.rules.values() for name in rule.requires}
    branch = default_branch()
    config = {
        "version": 1,
        "project": root.name,
        "repo": ".",
        "branches": [branch],
        "plugins": [".harness.tracking.asv_plugin"],
        "environment_type": "learnbench",
        "launch_method": "spawn" if _FORK_UNSAFE & (required | sys.modules.keys()) else "forkserver",
        "default_benchmark_timeout": _TIMEOUT_SECONDS,
        "benchmark_dir": _BENCHMARKS.as_posix(),
        "results_dir": "results/asv",
        "env_dir": ".asv/env",
        "html_dir": ".asv/html",
        "regressions_thresholds": {".*": _THRESHOLD, r".*\.time_": _TIME_THRESHOLD},
    }
    texts = json.dumps(config, indent=4) + "\n", "", _MODULE.format(suite=suite, plugins=plugins)
    (root / _BENCHMARKS).mkdir(parents=True, exist_ok=True)
    (root / ".asv").mkdir(exist_ok=True)
    for file, text in zip(files, texts, strict=True):
        with (root / file).open("x", encoding="utf-8") as stream:
            stream.write(text)
    if not os.path.lexists(ignore := root / ".asv/.gitignore"):
        ignore.write_text("*\n", encoding="utf-8")
    return Initialised(root, branch, files, tracked, [each for each in plugins if Path(each).is_absolute()])
