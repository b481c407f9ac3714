"""Plant changes in scratch repositories, and check what real `asv continuous` says of each.

One is a clone of the last commit. The other is a user's, with a plug-in and what `track init` writes.

python -m benchmarks.planted [CHANGE ...] [--repeats N] [--bench REGEX]
"""

import argparse
import json
import math
import re
import runpy
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
_PLUGIN = Path(__file__).with_name("planted_rule.py")
_DOUBLED = 1.5, 2.5
"""The ratios that count as doubled, allowing for noise and for the work outside the slowed helper."""
_SHAPE, _ROWS, _PAIRS = (5, 64), 500, 1000
"""The plug-in's weights on digits, and the rows and the number of calls that show its true slowdown."""
_PAGE_BYTES = 4096


@dataclass(frozen=True)
class AsvOutput:
    """What `asv continuous` said."""

    status: int
    log: str

    def ratios(self, mark: str) -> dict[str, float]:
        """The benchmarks that got worse (+) or better (-), and by how much."""
        row = rf"^\| {re.escape(mark)} +\|.*\| +([\d.e+]+) *\| (\S+) *\|$"
        return {name: float(ratio) for ratio, name in re.findall(row, self.log, re.MULTILINE)}


def _is_slower(output: AsvOutput) -> bool:
    worse = output.ratios("+")
    return output.status == 1 and bool(worse) and all(".time_" in name for name in worse)


def _is_twice_as_slow(output: AsvOutput) -> bool:
    """Times alone are worse, and one of them by no more than about twofold."""
    low, high = _DOUBLED
    return _is_slower(output) and any(low <= ratio <= high for ratio in output.ratios("+").values())


def _is_less_accurate(output: AsvOutput) -> bool:
    worse = " ".join(output.ratios("+"))
    is_flagged = re.search(r"\.sanger_on_\w+\.track_subspace_error", worse) is not None
    return output.status == 1 and is_flagged and ".time_" not in worse


def _diverges(output: AsvOutput) -> bool:
    return output.status == 2 and re.search(r"ArithmeticError: sanger\S* diverged", output.log) is not None


def _is_quiet(output: AsvOutput) -> bool:
    return output.status == 0 and "BENCHMARKS NOT SIGNIFICANTLY CHANGED" in output.log


def _git(folder: Path, *arguments: str) -> None:
    settings = ["-c", "user.name=planted", "-c", "user.email=planted@example.org", "-c", "commit.gpgsign=0"]
    subprocess.run(["git", *settings, *arguments], cwd=folder, check=True)


def make_clone(folder: Path) -> str:
    """Clone the last commit as the branch main, and give the benchmarks that a pull request runs."""
    _git(folder, "-c", "advice.detachedHead=0", "clone", "--quiet", str(ROOT), ".")
    _git(folder, "checkout", "--quiet", "-B", "main")
    config = json.loads((folder / "asv.conf.json").read_text())
    config |= {"env_dir": str(ROOT / config["env_dir"]), "results_dir": ".asv/results"}  # built already
    (folder / "asv.conf.json").write_text(json.dumps(config))
    return "^medium"


def make_users_repository(folder: Path) -> str:
    """Commit a plug-in and all that `track init` writes for it, and give the benchmarks of one problem."""
    _git(folder, "init", "--quiet", "--initial-branch", "main")
    shutil.copy(_PLUGIN, folder / "rule.py")
    command = [sys.executable, "-m", "harness", "track", "init", "--plugin", "rule.py"]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    _git(folder, "add", "--all")
    _git(folder, "commit", "--quiet", "--no-verify", "--message", "Track a rule")
    return "_on_digits"


@dataclass(frozen=True)
class Change:
    """Code to append to a file. It relies on a few names there, and on none of the file's text."""

    file: str
    code: str
    is_expected: Callable[[AsvOutput], bool]
    make_repository: Callable[[Path], str] = make_clone
    tries: int = 1
    """More than one where chance decides, as in a false alarm."""
    share: float = 1.0
    """Of the tries, the least that must go as expected."""


_TWO_PASSES = """
def _emit_loss(*arguments, emit=_emit_loss, **named):
    emit(*arguments, **named)
    return emit(*arguments, **named)
"""
_OTHER_DEFAULT = """
assert {name!r} in Sanger.parameters()
Sanger.validate = lambda self: object.__setattr__(self, {name!r}, {value})
"""
_SANGER, _COMMENT = "algorithms/pca/sanger.py", "# Only a comment.\n"
CHANGES = {
    "slower": Change("algorithms/networks/evaluation.py", _TWO_PASSES, _is_twice_as_slow),
    "inaccurate": Change(_SANGER, _OTHER_DEFAULT.format(name="gain", value=2.0), _is_less_accurate),
    "diverging": Change(_SANGER, _OTHER_DEFAULT.format(name="rate", value=100.0), _diverges),
    # Every rule's kernels include this file, so all of them are compiled afresh.
    "comment": Change("algorithms/kernels/simd.py", _COMMENT, _is_quiet, tries=5),
    "plugin-slower": Change("rule.py", "WASTED = 15\n", _is_slower, make_users_repository, 10, share=0.9),
    "plugin-comment": Change("rule.py", _COMMENT, _is_quiet, make_users_repository, 10),
}


def plant(folder: Path, name: str, change: Change) -> None:
    """Commit the change on a branch of that name, or exit if it no longer fits the source."""
    path = folder / change.file
    if not path.is_file():
        sys.exit(f"Cannot plant '{name}': there is no {change.file}. Update benchmarks/planted.py.")
    _git(folder, "checkout", "--quiet", "-B", name, "main")
    path.write_bytes(path.read_bytes() + change.code.encode())
    command = [sys.executable, "-c", "import algorithms; list(algorithms.rules)"]
    if (loaded := subprocess.run(command, cwd=folder, capture_output=True, text=True)).returncode:
        sys.exit(f"{loaded.stderr}Cannot plant '{name}' in {change.file}. Update benchmarks/planted.py.")
    _git(folder, "commit", "--quiet", "--no-verify", "--message", f"Plant {name}", change.file)


def true_ratio(planted: Path) -> float:
    """The planted kernel's time over the original's, without asv or the harness.

    They take turns on the same weights, which are new for each pair, so that the processor's speed cancels
    and the places of arrays in memory average out.
    """
    before, after = (runpy.run_path(str(file), run_name="rule")["learn"] for file in (_PLUGIN, planted))
    rng = np.random.default_rng(0)
    X = rng.normal(size=(_ROWS, _SHAPE[1]))

    def seconds(learn: Callable[..., None], W: np.ndarray) -> float:
        return timeit.timeit(lambda: learn(W, X), number=1)

    ratios, padding = [], []
    for size in rng.integers(1, _PAGE_BYTES, _PAIRS):
        padding += [np.empty(size, np.uint8), W := rng.normal(0, 0.1, _SHAPE)]
        ratios.append(seconds(after, W) / seconds(before, W))
    return statistics.median(ratios)


def compare(folder: Path, branch: str, bench: str) -> AsvOutput:
    """Run `asv continuous` with its default thresholds."""
    command = [sys.executable, "-m", "asv", "continuous", "main", branch, "--show-stderr", "--bench", bench]
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return AsvOutput(done.returncode, done.stdout)


def is_judged_right(folder: Path, name: str, tries: int | None, bench: str | None) -> bool:
    """Plant a change in a new repository, and print what asv says in each try."""
    change = CHANGES[name]
    usual_bench, tries, right = change.make_repository(folder), tries or change.tries, 0
    plant(folder, name, change)
    if change.make_repository is make_users_repository:
        print(f"{name}: timed directly, it takes {true_ratio(folder / change.file):.3f} times as long")
    for _ in range(tries):
        began = time.perf_counter()
        output = compare(folder, name, bench or usual_bench)
        right += (is_expected := change.is_expected(output))
        outcome = "as expected" if is_expected else f"NOT AS EXPECTED\n{output.log}"
        print(f"{name}: asv exited with {output.status} in {time.perf_counter() - began:.0f} s, {outcome}")
        for benchmark, ratio in (output.ratios("+") | output.ratios("-")).items():
            print(f"  {ratio:8.2f}  {benchmark}")
        sys.stdout.flush()
    needed = math.ceil(change.share * tries)
    print(f"{name}: {right} of {tries} as expected, and {needed} must be")
    return right >= needed


def main() -> int:
    """Exit with 0 if asv judged every change as expected."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.planted", description=__doc__.split("\n")[0])
    parser.add_argument("changes", nargs="*", help=f"any of {', '.join(CHANGES)} (default: all)")
    parser.add_argument("--repeats", type=int, help="comparisons of each change (default: 1 to 10)")
    parser.add_argument("--bench", help="the benchmarks to run (default: medium, or a plug-in's on digits)")
    options = parser.parse_args()
    names = options.changes or list(CHANGES)
    if set(names) - set(CHANGES) or (options.repeats is not None and options.repeats < 1):
        parser.error(f"choose changes from {', '.join(CHANGES)}, and at least one repeat")
    mistakes = 0
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            mistakes += not is_judged_right(Path(folder), name, options.repeats, options.bench)
    return int(mistakes > 0)


if __name__ == "__main__":
    sys.exit(main())
