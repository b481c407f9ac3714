"""Time each rule beside its peers, on one thread, and print the ratios as Markdown."""

import argparse
import importlib
import os
import statistics
from collections import defaultdict

from benchmarks.peers.timing import Target, time_both

GROUPS = (
    "pca",
    "one_pass",
    "blocks",
    "incremental",
    "networks",
    "float32",
    "layers",
    "least_squares",
    "estimator",
)
ONE_THREAD = "--xla_cpu_multi_thread_eigen=false"
WHOLE_LOOPS = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000000"
"""XLA then compiles each loop whole, rather than dispatch its operations one by one."""


def use_one_thread() -> None:
    """Hold every library to one thread. They read these settings when they are first imported."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    os.environ.update(JAX_ENABLE_X64="1", JAX_PLATFORMS="cpu")
    if hasattr(os, "sched_setaffinity"):  # XLA sizes its thread pool by the cores that it may use
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def duration(seconds: float) -> str:
    """Three figures, in a unit that suits them."""
    units = ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
    size, unit = next((pair for pair in units if seconds >= 0.9995 * pair[0]), (1e-12, "ps"))
    return f"{seconds / size:.3g} {unit}"


def summary_row(target: Target, ratios: list[float]) -> str:
    """A target beside what was measured."""
    mean, least = statistics.geometric_mean(ratios), min(ratios)
    aims = [f"{word} {aim:.3g}×" for word, aim in (("mean", target.mean), ("least", target.least)) if aim]
    met = mean >= (target.mean or 0) and least >= (target.least or 0)
    cells = (
        target.what,
        target.peer,
        ", ".join(aims),
        f"{mean:.2f}×",
        f"{least:.2f}×",
        ("yes" if met else "no") if aims else "",
    )
    return f"| {' | '.join(cells)} |"


def main() -> None:
    """Run the comparisons that the arguments choose."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument("--group", choices=GROUPS, help="only this group")
    parser.add_argument("--match", default="", help="time only the cases whose row holds this text")
    parser.add_argument("--quick", action="store_true", help="fewer cases")
    parser.add_argument(
        "--stock-jax", action="store_true", help="leave XLA's handling of loops at its default"
    )
    arguments = parser.parse_args()
    use_one_thread()
    os.environ["XLA_FLAGS"] = ONE_THREAD if arguments.stock_jax else f"{ONE_THREAD} {WHOLE_LOOPS}"
    ratios = defaultdict(list)
    print("| What | Against | Case | Per | learnbench | Peer | Ratio |\n|---|---|---|---|--:|--:|--:|")
    for group in [arguments.group] if arguments.group else GROUPS:
        for each in importlib.import_module(f"benchmarks.peers.{group}").comparisons(arguments.quick):
            row = f"| {each.target.what} | {each.target.peer} | {each.case} | {each.unit} |"
            if arguments.match in row:
                ours, theirs = time_both(each)
                ratios[each.target].append(theirs / ours)
                print(f"{row} {duration(ours)} | {duration(theirs)} | {theirs / ours:.2f}× |", flush=True)
    print("\n| What | Against | Target | Geometric mean | Least | Met |\n|---|---|---|--:|--:|---|")
    for target, found in ratios.items():
        print(summary_row(target, found))


if __name__ == "__main__":
    main()
