"""What the harness itself costs, beside its targets: `python -m benchmarks.sweeps [PART]…`.

Each figure is taken as a user would meet it, from a fresh process wherever start-up or memory matters.
"""

import argparse
import functools
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import harness
from benchmarks.peers.timing import seconds

Row = tuple[str, str, str]
"""What was measured, the figure, and its target."""

SMALL_RULES = ["oja", "sanger", "foldiak", "aprl"]
SMALL_PROBLEM = "spiked[n=8,components=2,samples=100]"


def command(*arguments: object, **environment: str) -> float:
    """The wall time of one `learnbench` command."""
    line = [sys.executable, "-m", "harness", *map(str, arguments)]
    return seconds(
        lambda: subprocess.run(line, check=True, capture_output=True, env=os.environ | environment)
    )


def script(code: str) -> tuple[float, str]:
    """Run Python code with nothing watching it. Give its time and its output."""
    began = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    return time.perf_counter() - began, output


def watch(code: str) -> tuple[float, float, str]:
    """Run Python code. Give its time, its and its workers' peak MB less mapped files, and its output."""
    began, peak = time.perf_counter(), 0
    with psutil.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            try:
                memories = [each.memory_info() for each in (process, *process.children(recursive=True))]
            except psutil.Error:
                continue
            peak = max(peak, sum(memory.rss - getattr(memory, "shared", 0) for memory in memories))
            time.sleep(0.05)
        elapsed, output = time.perf_counter() - began, process.stdout.read()
    if process.returncode:
        raise RuntimeError(f"This failed: {code}")
    return elapsed, peak / 1e6, output.strip()


def commands(folder: Path) -> Iterator[Row]:
    """Each command, first with nothing compiled."""
    cache, quick = {"NUMBA_CACHE_DIR": str(folder / "cache")}, folder / "quick"
    yield (
        "`learnbench run`, the first time",
        f"{command('run', '--out', folder / 'cold', **cache):.1f} s",
        "60 s",
    )
    command("run", "--out", quick, **cache)
    for arguments, target in (
        (["--help"], "1 s"),
        (["list"], "1 s"),
        (["report", quick], "5 s"),
        (["export", quick], ""),
        (["compare", quick, quick], ""),
    ):
        taken = statistics.median(command(*arguments) for _ in range(3))
        yield f"`learnbench {arguments[0]}`{', quick suite' * (len(arguments) > 1)}", f"{taken:.2f} s", target
    command("check")  # compile
    for arguments, target in (
        (["new", "pca", folder / "my_rule.py"], ""),
        (["check"], ""),
        (["tune", "-a", "sgd", "-a", "adam", "-p", "diabetes", "--out", folder / "tune"], ""),
        (["reproduce", "curve-fit", "--out", folder / "curve-fit"], "30 s"),
        (["reproduce", "aprl", "--out", folder / "aprl"], "30 s"),
    ):
        typed = " ".join(word for word in arguments if isinstance(word, str) and word != "--out")
        yield f"`learnbench {typed}`", f"{command(*arguments):.1f} s", target


def quick_suite(folder: Path) -> Iterator[Row]:
    """`learnbench run` with every kernel in the cache."""
    command("run", "--seeds", 1, "--no-report", "--out", folder / "first")  # compile
    taken, runs = command("run", "--out", folder / "quick"), harness.load(folder / "quick").runs
    figure = f"{taken:.1f} s, with {runs.seconds.sum():.1f} s of learning in {len(runs):,} runs"
    yield "`learnbench run`, once compiled", figure, "12 s"


def plugin_again(folder: Path) -> Iterator[Row]:
    """The command that `learnbench new` suggests, with its report, when the plug-in has not changed."""
    command("new", "pca", plugin := folder / "my_rule.py")
    line = "run", "--plugin", plugin, "-a", "my_rule", "-a", "sanger", "-a", "ccipca", "-p", "digits", "--out"
    command(*line, folder / "0")
    for where, outs in (("the same", "000"), ("a new", "123")):
        taken = statistics.median(command(*line, folder / out) for out in outs)
        yield f"An unchanged plug-in on digits again, into {where} folder", f"{taken:.1f} s", "3.5 s"


_SECOND_RUN = """
import time, harness, numpy as np, algorithms

class Mine(algorithms.Hebbian):
    def update(self, W, x, y, rate):
        return W + rate * np.outer(y, x - y @ W)

for _ in range(2):
    times = [time.perf_counter()]
    harness.run({rule}, "digits", seeds=1, epochs=1, progress=lambda *_: times.append(time.perf_counter()))
    whole = time.perf_counter() - times[0]
print(times[2] - times[0], whole)
"""


def second_run(folder: Path) -> Iterator[Row]:
    """A script's second `harness.run`, straight after its first: until a short run is stored, and in all."""
    for what, rule in (("a built-in rule", "'sanger'"), ("the script's own rule", "Mine()")):
        outputs = [script(_SECOND_RUN.format(rule=rule))[1].split() for _ in range(3)]
        first, whole = np.median(np.array(outputs, float), axis=0)
        yield f"A second `harness.run`, of {what}", f"{first:.3f} s; {whole:.3f} s in all", "0.1 s"


def _small_runs(runs: int, folder: Path) -> str:
    """A script that makes so many runs as `r`, and prints their time on the clock."""
    return (
        f"import harness; r = harness.run({SMALL_RULES}, {SMALL_PROBLEM!r}, seeds={runs // 4}, epochs=5, "
        f"checkpoints=20, out={str(folder / str(runs))!r}); print(r.runs.seconds.sum())"
    )


def _overhead(runs: int, elapsed: float, learning: float) -> Row:
    each = f"{(elapsed - learning) / runs * 1e3:.2f} ms"
    return f"Overhead a run, {runs:,} runs of 20 checkpoints", each, "0.7 ms"


def overhead(folder: Path) -> Iterator[Row]:
    """A whole process's time, less that on the clock, for each of 5,000 small runs into a folder."""
    elapsed, learning = script(_small_runs(5000, folder))
    yield _overhead(5000, elapsed, float(learning))


def learning_share(folder: Path) -> Iterator[Row]:
    """How much of the quick suite's sweep is on the clock: of all of it, and once imports are over."""
    from harness.suites import read_suite

    suite, times = read_suite("quick"), []
    runs = harness.run(
        suite.algorithms, suite.problems, progress=lambda *_: times.append(time.perf_counter())
    ).runs
    whole = runs.seconds.sum() / (times[-1] - times[0])
    later = runs.seconds[runs.seed > 0].sum() / (times[-1] - times[(runs.seed == 0).sum()])
    yield "Learning's share of the quick sweep", f"{whole:.0%}; {later:.0%} after the first seed", "over 50%"


def clock(folder: Path) -> Iterator[Row]:
    """Recorded time with 50 checkpoints over that with one, for runs of about a millisecond."""
    for rule, problem in (
        ("sanger", "spiked[n=16]"),
        ("aprl", "digits"),
        ("sgd", "diabetes"),
        ("scg", "sine[hidden=10]"),
    ):
        epochs = 20.0
        for _ in range(3):
            epochs *= 1e-3 / harness.run(rule, problem, epochs=epochs, checkpoints=1).runs.seconds.median()
        times = [
            harness.run(rule, problem, seeds=200, epochs=epochs, checkpoints=count).runs.seconds.median()
            for count in (1, 50) * 2
        ]
        one, fifty = min(times[::2]), min(times[1::2])
        yield f"50 checkpoints against one, {rule} for {one * 1e3:.1f} ms", f"{fifty / one - 1:+.1%}", "±10%"


def many_runs(folder: Path) -> Iterator[Row]:
    """Overhead and memory as the runs grow tenfold, and a report on 10,000 of them."""
    for runs in (10_000, 100_000):
        sizes = "print(sum(t.memory_usage(deep=True).sum() for t in (r.runs, r.curves, r.components)))"
        elapsed, peak, output = watch(f"{_small_runs(runs, folder)}; {sizes}")
        learning, tables = map(float, output.split())
        yield _overhead(runs, elapsed, learning)
        yield f"Peak memory, {runs:,} runs", f"{peak:.0f} MB, tables {tables / 1e6:.0f} MB", ""
    yield "`learnbench report`, 10,000 runs", f"{command('report', folder / '10000'):.1f} s", "20 s"


def two_workers(folder: Path) -> Iterator[Row]:
    """A sweep of about a minute with one worker and with two."""
    sweep = ["run", "-a", "sanger", "-a", "oja", "-p", "spiked[n=256,components=16]", "--no-report"]
    sweep += ["--epochs", "500", "--seeds", "32"]
    one, two = (command(*sweep, "-j", jobs, "--out", folder / f"j{jobs}") for jobs in (1, 2))
    yield f"`-j 2` against `-j 1`, a sweep of {one:.0f} s", f"{one / two:.2f}×", "1.8×"


def large_data(folder: Path) -> Iterator[Row]:
    """A tall file that is mapped, a wide one, and a long stream."""
    rng = np.random.default_rng(0)
    for shape, kind in (((1_000_000, 256), np.float32), ((200, 50_000), np.float64)):
        path = folder / "data.npy"
        X = np.lib.format.open_memmap(path, "w+", kind, shape)
        for block in np.array_split(X, 100):
            block[:] = rng.standard_normal(block.shape, kind) / np.arange(1, shape[1] + 1)
        X.flush()
        del X, block
        elapsed, peak, _ = watch(
            f"import harness; harness.run('sanger', harness.Data({str(path)!r}), seeds=1, epochs=2)"
        )
        what = f"Two epochs of a {shape[0]:,} × {shape[1]:,} {kind.__name__} file"
        yield what, f"{elapsed:.1f} s, {peak:.0f} MB beyond the file", "500 MB" * (kind is np.float32)
    for samples in (10**5, 10**8):
        problem = f"drifting[n=10,samples={samples}]"
        elapsed, peak, _ = watch(
            f"import harness; harness.run('sanger[memory=1000]', {problem!r}, seeds=1, epochs=1)"
        )
        yield f"A stream of {samples:,} samples", f"{elapsed:.1f} s, {peak:.0f} MB", ""


def word_counts(rows: int, n: int = 100_000, words: int = 100, topics: int = 20) -> Any:
    """A sparse table like a corpus's: in each row, distinct words of one topic, the commoner ones first."""
    from scipy.sparse import csr_array

    rng = np.random.default_rng(0)
    vocabularies = np.array([rng.permutation(n) for _ in range(topics)], np.int32)
    shares = 0.8 ** np.arange(topics)
    columns = np.empty((rows, words), np.int32)
    for block in np.array_split(columns, 100):
        ranks = np.sort((n - words) ** rng.random(block.shape)).astype(int) + np.arange(words)
        block[:] = np.sort(vocabularies[rng.choice(topics, (len(block), 1), p=shares / shares.sum()), ranks])
    starts = np.arange(0, columns.size + 1, words, dtype=np.int32)
    return csr_array((rng.exponential(size=columns.size), columns.ravel(), starts), (rows, n))


def sparse_data(folder: Path, rows: int = 300_000) -> Iterator[Row]:
    """One pass over a sparse file, by the whole command: reading, truth, scores and report."""
    from scipy.sparse import save_npz

    save_npz(path := folder / "words.npz", word_counts(rows), compressed=False)
    line = ["run", "--data", str(path), "--components", "10", "-a", "sanger", "--epochs", "1", "--seeds", "1"]
    line += ["--out", str(folder / "sparse")]
    elapsed, peak, _ = watch(f"import sys, harness.cli; sys.argv[1:] = {line}; harness.cli.main()")
    learning = harness.load(folder / "sparse").runs.seconds.sum()
    what = f"One pass of a sparse {rows:,} × 100,000 file, with 100 entries a row"
    yield what, f"{elapsed:.0f} s, {elapsed / learning:.2f}× its learning; {peak:.0f} MB", "1.5×; 2000 MB"


def readers(folder: Path) -> Iterator[Row]:
    """Reading each format, as the better of two calls, beside a reader that checks nothing."""
    import pandas as pd

    from harness.datafiles import read

    rng = np.random.default_rng(0)
    for suffix, shape, plain in (
        ("csv", (100, 20), pd.read_csv),
        ("csv", (1_000_000, 20), pd.read_csv),
        ("csv", (200, 50_000), pd.read_csv),
        ("parquet", (1_000_000, 20), pd.read_parquet),
        ("xlsx", (50_000, 10), functools.partial(pd.read_excel, engine="calamine")),
    ):
        path, frame = folder / f"data.{suffix}", pd.DataFrame(rng.normal(size=shape).round(4)).add_prefix("x")
        getattr(frame, f"to_{suffix.replace('xlsx', 'excel')}")(path, index=False)
        ours, theirs = (
            min(seconds(functools.partial(each, path)) for _ in range(2)) for each in (read, plain)
        )
        yield f"Reading {shape[0]:,} × {shape[1]:,} as {suffix}", f"{ours:.2g} s; pandas {theirs:.2g} s", ""


def stopping(folder: Path) -> Iterator[Row]:
    """How soon Ctrl-C and a time-out take effect in the middle of a run."""
    endless = ["run", "-a", "sanger", "-p", "spiked", "--epochs", "1e8", "--seeds", "1", "--no-report"]
    line = [sys.executable, "-m", "harness", *endless, "--out", str(folder)]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # which a background job would have it ignore
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as sweep:
        time.sleep(4)
        sweep.send_signal(signal.SIGINT)
        yield "From Ctrl-C to the command's end", f"{seconds(sweep.wait):.2f} s", "2 s"
    times: list[float] = []
    options: dict[str, Any] = {"seeds": 1, "epochs": 1e8, "timeout": 2}
    harness.run(
        ["exact_pca", "sanger"], "spiked", progress=lambda *_: times.append(time.perf_counter()), **options
    )
    yield "Past a time-out of 2 s, until its row is stored", f"{times[2] - times[1] - 2:.2f} s", "1 s"


PARTS: dict[str, Callable[[Path], Iterator[Row]]] = {
    part.__name__: part
    for part in (
        *(commands, quick_suite, plugin_again, second_run, overhead, learning_share, clock, many_runs),
        *(two_workers, large_data, sparse_data, readers, stopping),
    )
}


def main() -> None:
    """Print a Markdown table of the parts that the arguments name, or of all."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweeps", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    names = parser.parse_args().parts or list(PARTS)
    if unknown := set(names) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    harness.run(None, [SMALL_PROBLEM, "sine", "sine[shuffle=false,standardize=false]"], seeds=1)  # compile
    print("| What | Measured | Target |\n|---|--:|--:|")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            for row in PARTS[name](Path(folder)):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
