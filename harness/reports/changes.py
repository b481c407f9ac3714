"""What `learnbench compare` prints."""

import pandas as pd
from rich.console import Console

from harness.reports import provenance
from harness.reports.labels import rule_labels
from harness.reports.terminal import say, say_rest
from harness.reports.text import counted, listed, number, p_value, span
from harness.results import Results
from harness.statistics.attainment import time_limited
from harness.statistics.regression import shared_runs
from harness.statistics.standing import RULE

MAX_UNCLEAR = 10


def print_changes(
    old: Results, new: Results, changes: pd.DataFrame, tolerance: float, console: Console
) -> None:
    """Print the result of `statistics.changes`, and what could not be compared."""
    labels = rule_labels(old) | rule_labels(new)
    ratio = changes.ratio.astype(float)
    large = (ratio > 1 + tolerance) | (ratio < 1 / (1 + tolerance)) | (changes.count_old != changes.count_new)
    large |= changes.difference.notna()
    unclear = changes[changes.verdict.eq("unclear") & large].sort_values("p", kind="stable")
    worse, better = changes[changes.verdict == "worse"], changes[changes.verdict == "better"]
    for heading, rows, style in (
        ("Worse", worse, "bold red"),
        ("Better", better, "bold green"),
        ("Moved, but not clearly", unclear.head(MAX_UNCLEAR), "bold"),
    ):
        if len(rows):
            say(console, f"{heading} (new / old, with 95% intervals)", style)
            for (problem, rule), own in rows.groupby(RULE, sort=False):
                say(console, f"{labels[rule]} on {problem}", indent=2)
                for change in own.to_dict("records"):
                    say(console, _change(change), indent=4)
            console.print()
    say_rest(console, len(unclear), MAX_UNCLEAR, "unclear change")
    for note in _differences(old, new, labels):
        say(console, note, "yellow")
    found = counted(len(worse), "clear regression") if len(worse) else "No clear regression"
    say(
        console,
        f"{found} in {counted(len(changes), 'comparison')}; times within {tolerance:.0%} count as equal.",
    )


def _change(row: dict) -> str:
    seeds = int(row["seeds"])
    counts = f"{int(row['count_old'])} before, {int(row['count_new'])} now, of {seeds}"
    if row["measure"].endswith("runs"):
        return f"{row['measure']}: {counts}"
    parts = []
    has_interval = seeds > 1 and not row["obstacle"]
    if pd.notna(gap := row["difference"]):
        ends = (row["low"], row["high"]) if gap > 0 else (-row["high"], -row["low"])
        interval = f" ({span(*ends)})" if has_interval else ""
        parts.append(f"{'worse' if gap > 0 else 'better'} by {number(abs(gap))}{interval}")
    elif row["count_old"] and row["count_new"]:
        interval = f" ({span(row['low'], row['high'])})" if has_interval else ""
        parts.append(f"{number(row['ratio'])}×{interval}")
    if min(row["count_old"], row["count_new"]) < seeds:
        parts.append(f"{'finished' if row['measure'].startswith('final ') else 'reached'} {counts}")
    if row["obstacle"]:
        parts.append(f"the machine was {row['obstacle']}")
    else:
        parts.append(p_value(row["p_holm"]) if seeds > 1 else "one seed")
    return f"{row['measure']}: {'; '.join(parts)}"


def _differences(old: Results, new: Results, labels: dict[str, str]) -> list[str]:
    """Whatever makes the two sides less than comparable."""
    both, notes = shared_runs(old, new), []
    is_time_limited = time_limited(old.runs) or time_limited(new.runs)
    timed = "Times, and results under a budget in seconds," if is_time_limited else "Times"
    for column, what, effect in (
        ("machine", "Machines", f"{timed} are not compared there."),
        ("jobs", "Numbers of workers", f"{timed} are not compared there."),
        ("budget", "Budgets", "Final errors are not compared there, nor costs to a target that was missed."),
        ("target", "Targets", "Both sides are held to the old target."),
    ):
        before, after = both[column], both[f"{column}_other"]
        if len(problems := both.problem[(before != after) & (before.notna() | after.notna())].unique()):
            notes.append(f"{what} differ on {listed(problems, 4)}. {effect}")
    then, now = (each.runs.groupby("algorithm").schedule.first() for each in (old, new))
    for rule, steps in then.items():
        if steps and now.get(rule) not in (None, "", steps):
            notes.append(f"{rule} ran with {steps} steps before, and with {now[rule]} steps now.")
    shared = set(zip(both.problem, both.algorithm, strict=True))
    for side, results in (("old", old), ("new", new)):
        counts = results.runs.groupby(RULE, sort=False).size()
        alone = [key for key in counts.index if key not in shared]
        if alone:
            cases = listed(f"{labels[rule]} on {where}" for where, rule in alone)
            notes.append(f"Only in the {side} results: {cases}.")
        if spare := counts.drop(alone).sum() - len(both):
            notes.append(f"{counted(spare, f'{side} run')} left out: the other side lacks those seeds.")
        notes += [f"In the {side} results: {warning}" for warning in provenance.warnings(results)]
    if both.groupby(RULE).size().min() < 3:
        notes.append("With fewer than three shared seeds, hardly any change but a broken run can be clear.")
    return notes
