"""The truth of large tables, beside ARPACK: `python -m benchmarks.truth [CASE]…`.

Times are the processor's, in a fresh process. Memory is its and its workers' peak, beyond the file.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.sweeps import watch

COMPONENTS = 5
CASES = {
    "square": ((4_000, 4_000), np.float64, True),
    "no_gap": ((4_000, 4_000), np.float64, False),
    "wide": ((500, 100_000), np.float32, True),
    "huge": ((20_000, 20_000), np.float32, True),
}
"""The shape, the type, and whether the spectrum has a gap. `huge` writes 1.6 GB, and runs only if named."""


def write_table(path: Path, shape: tuple[int, int], kind: type, has_gap: bool) -> None:
    """Noise of total variance 1, and for a gap, spikes of variance from 1 down to 1/4."""
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.standard_normal((shape[1], COMPONENTS)))[0].T
    spikes = has_gap * np.geomspace(1, 0.5, COMPONENTS)[:, None] * axes
    X = np.lib.format.open_memmap(path, "w+", kind, shape)
    for block in np.array_split(X, 100):
        noise = rng.standard_normal(block.shape, np.float32) * shape[1] ** -0.5
        block[:] = rng.standard_normal((len(block), COMPONENTS)) @ spikes + noise
    X.flush()


def solve(path: str, solver: str) -> None:
    """Print the processor time from an open file to its components, and save them."""
    from scipy.sparse.linalg import svds

    from harness.families.pca.truth import Truth
    from harness.measuring.rows import Rows

    X = np.load(path, mmap_mode="r")
    Rows(np.array(X[:9, :9])).normalise(center=True, scale=False)  # loads the kernels
    with threadpool_limits(1):
        began = time.process_time()
        if solver == "ours":
            vectors = Truth.of(Rows(X).normalise(center=True, scale=False), COMPONENTS).vectors
        else:
            vectors = svds(X - X.mean(axis=0, dtype=np.float64), COMPONENTS, random_state=0)[2]
        print(time.process_time() - began)
    np.save(f"{path}.{solver}.npy", vectors)


def row(name: str, folder: Path) -> list[str]:
    """The figures of one case."""
    (shape, kind, has_gap), path = CASES[name], str(folder / "table.npy")
    write_table(Path(path), shape, kind, has_gap)
    cells = [f"{shape[0]:,} × {shape[1]:,} {kind.__name__}{'' if has_gap else ', no gap'}"]
    for solver in ("ours", "arpack"):
        _, peak, taken = watch(f"from benchmarks.truth import solve; solve({path!r}, {solver!r})")
        cells.append(f"{float(taken):.1f} s, {peak:,.0f} MB")
    ours, theirs = (np.load(f"{path}.{solver}.npy") for solver in ("ours", "arpack"))
    cells.append(f"{np.sum((ours - ours @ theirs.T @ theirs) ** 2) / COMPONENTS:.0e}")
    line = [
        "run",
        "--data",
        path,
        "-a",
        "sanger",
        "--seeds",
        "1",
        "--epochs",
        "1",
        "--out",
        str(folder / "out"),
    ]
    before = os.times()
    wall, peak, _ = watch(f"import sys; from harness.cli import main; sys.argv[1:] = {line!r}; main()")
    after = os.times()
    busy = after.children_user + after.children_system - before.children_user - before.children_system
    return [*cells, f"{busy:.1f} s ({wall:.1f} s of wall time), {peak:,.0f} MB"]


def main() -> None:
    """Print a Markdown table of the cases that the arguments name."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.truth", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    names = parser.parse_args().cases or [name for name in CASES if name != "huge"]
    if unknown := set(names) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    print("| Table | The truth | SciPy's `svds` | Subspace error between them | `learnbench run` |")
    print("|---|--:|--:|--:|--:|")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            print(f"| {' | '.join(row(name, Path(folder)))} |", flush=True)


if __name__ == "__main__":
    main()
