"""Where results came from, and what a reader must know before trusting them."""

import pandas as pd

from harness.columns import COSTS, SOUND
from harness.reports.text import cell, counted, listed
from harness.results import Results
from harness.statistics.attainment import counted_status, families_of, time_limited

_MEASURING = (
    "For one seed, every rule gets the same data, in the same order, from the same starting weights. An "
    "epoch presents each sample once, and a full-batch gradient spends one epoch. A flop is one "
    "floating-point add, subtract, multiply or divide that the rule executes; tanh, exp, log and sqrt "
    "count one each. The clock runs only while the rule learns, on one thread: compiling, shuffling and "
    "scoring are off it."
)
_DIVERGING = (
    "A run has diverged when its weights are not finite, or its error or weight norm is a million times "
    "its start."
)


def measuring(results: Results) -> list[str]:
    """How runs are measured, and what each family's error is."""
    errors = [family.method for family in families_of(results).values() if family.method]
    return [" ".join([_MEASURING, *_slower_paths(results.runs)]), " ".join([*errors, _DIVERGING])]


def _slower_paths(runs: pd.DataFrame) -> list[str]:
    """Which formulas did not run as vector kernels."""
    return [
        f"{listed(sorted(names))} ran {how}, which takes longer than vector code and saves no flops."
        for path, how in (("numba", "by Numba"), ("numpy", "in NumPy"))
        if (names := set(runs.algorithm[runs.path == path]))
    ]


def summary(results: Results) -> str:
    """The size of the sweep and how its runs ended."""
    runs = results.runs
    if runs.empty:
        return "No run has been measured."
    sizes = ", ".join(
        counted(runs[column].nunique(), noun)
        for column, noun in (("algorithm", "rule"), ("problem", "problem"), ("seed", "seed"))
    )
    # At a fixed budget, it is no fault to stop short of the target.
    statuses = runs.status if results.by in (None, *COSTS) else runs.status.replace(SOUND, "finished")
    endings = ", ".join(f"{count:,} {status}" for status, count in statuses.value_counts().items())
    return f"{sizes}. {counted(len(runs), 'run')}: {endings}."


def warnings(results: Results) -> list[str]:
    """What limits every number that comes from these results."""
    runs, found = results.runs, []
    if results.missing:
        found.append(f"The sweep is unfinished: {counted(results.missing, 'run')} still to do.")
    if results.superseded:
        found.append(
            f"{counted(results.superseded, 'older run')} left out, because a later sweep changed the rule, "
            "the data or the budget."
        )
    if retried := (counted_status(runs) != runs.status).sum():
        found.append(
            f"{counted(retried, 'run')} failed in another attempt, which counts as a miss. If the rule was "
            "not at fault, use a new folder."
        )
    minima = runs[runs.best_found.notna()].groupby("problem")[["best_found", "target"]].first()
    for problem, best, target in minima.itertuples():
        verdict = "A better run would change them." if pd.notna(target) else "No run improved on its start."
        found.append(
            f"The minimum of {problem} is not known, so its errors are measured from the best value "
            f"that any run found, {best:.10g}. {verdict}"
        )
    for caveat, problems in runs[runs.caveat != ""].groupby("caveat", sort=False).problem.unique().items():
        found.append(f"On {listed(sorted(problems))}: {caveat}")
    if disturbed := runs.busy.sum():
        found.append(
            f"The machine was busy during {disturbed:,} of {counted(len(runs), 'run')}, so they decide "
            "nothing that depends on time. To time them again, repeat the command when it is quiet."
        )
    if (jobs := results.origin.jobs.max()) > 1:
        found.append(f"Times were taken with up to {jobs} workers at once, which can slow one another.")
    if (machines := runs.machine.nunique()) > 1:
        what = "Seconds, and all results under a budget in seconds," if time_limited(runs) else "Seconds"
        found.append(f"Runs come from {machines} machines. {what} are compared only within a machine.")
    return found


def origins(results: Results) -> list[dict[str, str]]:
    """The facts of each sweep on each machine. Reports are published, so they leave out the host's name."""
    rows = results.origin.drop(columns=["command", "host"]).to_dict("records")
    names = {
        "commit": "learnbench commit",
        "user_repository": "your repository",
        "user_commit": "your commit",
    }
    known = ({name: value for name, value in row.items() if pd.notna(value) and value != ""} for row in rows)
    return [{names.get(name, name): cell(value) for name, value in row.items()} for row in known]
