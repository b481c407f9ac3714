"""Seconds to target on small problems, over the compiled work in them. Run with `python -m benchmarks.clock`.

The compiled work is the samples to target at the rule's fastest pace in a run of its whole budget, unstopped.
"""

import statistics

from threadpoolctl import threadpool_limits

from algorithms import Rule, rules
from harness import specs
from harness.families.contract import Problem, problems
from harness.measuring.measure import measure
from harness.targets import checkpoint_at_target

PCA = ("oja", "sanger", "foldiak", "apex", "ccipca", "fsm", "past", "krasulina", "aprl")
NETWORKS = ("sgd", "adam", "rmsprop", "rprop", "scg", "lbfgs", "lm")
CASES = {
    "spiked[n=16]": PCA,
    "geometric[n=8,components=2,samples=500]": PCA,
    "wine": PCA,
    "teacher[n=4]": NETWORKS,
    "sine": NETWORKS,
}
SEEDS, REPEATS = 3, 7


def ratio(rule: Rule, problem: Problem, seed: int) -> float | None:
    """None where the run misses its target."""
    task = problem.task(seed)
    task.prepare()
    runs = [measure(rule, task, seed, problem.epochs, None) for _ in range(REPEATS)]
    samples, errors = map(runs[0].curve, ("samples", "error"))
    at = checkpoint_at_target(samples, errors, task.target, runs[0].row["stopped_early"])
    if at == len(samples):
        return None
    whole = [measure(rule, task, seed, problem.epochs, 1).row for _ in range(REPEATS)]
    pace = min(row["seconds"] / row["samples"] for row in whole)
    return statistics.median(run.curve("seconds")[at] for run in runs) / (pace * samples[at])


def main() -> None:
    """Print a Markdown table."""
    print("| Problem | Rule | Seconds over compiled work |\n|---|---|--:|")
    for spec, names in CASES.items():
        (problem,) = specs.expand(spec, problems)
        for rule in specs.expand(names, rules):
            if found := [each for seed in range(SEEDS) if (each := ratio(rule, problem, seed))]:
                print(f"| {spec} | {rule.spec} | {statistics.median(found):.2f} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
