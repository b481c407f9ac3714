"""Plant changes in a scratch clone of the last commit, and check what real `asv continuous` says of each.

python -m benchmarks.planted [CHANGE ...] [--repeats N] [--bench REGEX]
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SUBSET = "^medium"
"""The benchmarks that a pull request runs."""
_DOUBLED = 1.5, 2.5
"""The ratios that count as doubled, allowing for noise and for the work outside the slowed helper."""
_REPEATS = 5
"""False alarms come by chance, so the harmless change is compared this many times."""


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
    """Times alone are worse, and one of them by no more than about twofold."""
    worse = output.ratios("+")
    only_times = all(".time_" in name for name in worse)
    low, high = _DOUBLED
    return output.status == 1 and only_times and any(low <= ratio <= high for ratio in worse.values())


def _is_less_accurate(output: AsvOutput) -> bool:
    worse = " ".join(output.ratios("+"))
    is_flagged = re.search(r"\.sanger_on_\w+\.track_subspace_error", worse) is not None
    return output.status == 1 and is_flagged and ".time_" not in worse


def _diverges(output: AsvOutput) -> bool:
    return output.status == 2 and re.search(r"ArithmeticError: sanger\S* diverged", output.log) is not None


def _is_quiet(output: AsvOutput) -> bool:
    return output.status == 0 and "BENCHMARKS NOT SIGNIFICANTLY CHANGED" in output.log


@dataclass(frozen=True)
class Change:
    """Code to append to a file. It relies on a few names there, and on none of the file's text."""

    file: str
    code: str
    is_expected: Callable[[AsvOutput], bool]


_NEEDLESS_PASSES = """
def emit_pass(code, work, X, T, rows, *rest, emit=emit_pass, needless=LOSS, **named):
    for _ in range(2):  # the loss alone costs about half of a gradient
        emit(code, work, X, T, rows, needless)
    return emit(code, work, X, T, rows, *rest, **named)
"""
_OTHER_DEFAULT = """
assert {name!r} in Sanger.parameters()
Sanger.validate = lambda self: object.__setattr__(self, {name!r}, {value})
"""
_SANGER = "algorithms/pca/sanger.py"
CHANGES = {
    # The helper is compiled into the cached kernels of other files, which do not change.
    "slower": Change("algorithms/kernels/backprop.py", _NEEDLESS_PASSES, _is_slower),
    "inaccurate": Change(_SANGER, _OTHER_DEFAULT.format(name="gain", value=2.0), _is_less_accurate),
    "diverging": Change(_SANGER, _OTHER_DEFAULT.format(name="rate", value=100.0), _diverges),
    # Every rule's kernels include this file, so all of them are compiled afresh.
    "comment": Change("algorithms/kernels/simd.py", "# Only a comment.\n", _is_quiet),
}


def _git(clone: Path, *arguments: str) -> None:
    settings = ["-c", "user.name=planted", "-c", "user.email=planted@example.org", "-c", "commit.gpgsign=0"]
    subprocess.run(["git", *settings, *arguments], cwd=clone, check=True)


def make_clone(clone: Path) -> None:
    """Clone the last commit as the branch main. It uses the checkout's own asv environment."""
    _git(clone, "-c", "advice.detachedHead=0", "clone", "--quiet", str(ROOT), ".")
    _git(clone, "checkout", "--quiet", "-B", "main")
    config = json.loads((clone / "asv.conf.json").read_text())
    config |= {"env_dir": str(ROOT / config["env_dir"]), "results_dir": ".asv/results"}
    (clone / "asv.conf.json").write_text(json.dumps(config))


def plant(clone: Path, name: str, change: Change) -> None:
    """Commit the change on a branch of that name, or exit if it no longer fits the source."""
    path = clone / change.file
    if not path.is_file():
        sys.exit(f"Cannot plant '{name}': there is no {change.file}. Update benchmarks/planted.py.")
    _git(clone, "checkout", "--quiet", "-B", name, "main")
    path.write_bytes(path.read_bytes() + change.code.encode())
    command = [sys.executable, "-c", "import algorithms; list(algorithms.rules)"]
    if (loaded := subprocess.run(command, cwd=clone, capture_output=True, text=True)).returncode:
        sys.exit(f"{loaded.stderr}Cannot plant '{name}' in {change.file}. Update benchmarks/planted.py.")
    _git(clone, "commit", "--quiet", "--no-verify", "--message", f"Plant {name}", change.file)


def compare(clone: Path, branch: str, bench: str) -> AsvOutput:
    """Run `asv continuous` with its default thresholds."""
    command = [sys.executable, "-m", "asv", "continuous", "main", branch, "--show-stderr", "--bench", bench]
    done = subprocess.run(command, cwd=clone, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return AsvOutput(done.returncode, done.stdout)


def main() -> int:
    """Exit with 0 if asv judged every change as expected."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.planted", description=__doc__.split("\n")[0])
    parser.add_argument("changes", nargs="*", help=f"any of {', '.join(CHANGES)} (default: all)")
    parser.add_argument(
        "--repeats", type=int, default=_REPEATS, help=f"comparisons of the comment (default: {_REPEATS})"
    )
    parser.add_argument("--bench", default=SUBSET, help=f"the benchmarks to run (default: {SUBSET})")
    options = parser.parse_args()
    names = options.changes or list(CHANGES)
    if set(names) - set(CHANGES) or options.repeats < 1:
        parser.error(f"choose changes from {', '.join(CHANGES)}, and at least one repeat")
    mistakes = 0
    with tempfile.TemporaryDirectory() as folder:
        make_clone(clone := Path(folder))
        for name in names:
            plant(clone, name, CHANGES[name])
        for name in names:
            for _ in range(options.repeats if name == "comment" else 1):
                began = time.perf_counter()
                output = compare(clone, name, options.bench)
                if not (is_expected := CHANGES[name].is_expected(output)):
                    mistakes += 1
                    print(output.log)
                outcome = "as expected" if is_expected else "NOT AS EXPECTED"
                seconds = time.perf_counter() - began
                print(f"{name}: {outcome}; asv exited with {output.status} in {seconds:.0f} s")
                for benchmark, ratio in (output.ratios("+") | output.ratios("-")).items():
                    print(f"  {ratio:8.2f}  {benchmark}")
                sys.stdout.flush()
    return int(mistakes > 0)


if __name__ == "__main__":
    sys.exit(main())
