"""A study: ordinary sweeps, an analysis of their tables, and a report that opens with the verdicts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from harness.reports import Section, Table, write_page
from harness.reports.style import house_style
from harness.results import Results
from harness.studies.evidence import METHOD, Claim
from harness.sweeps.running import run

Findings = tuple[list[Claim], Section]


@dataclass(frozen=True)
class StudySweep:
    """The arguments of `harness.run`, and the subfolder of the study that keeps the runs."""

    folder: str
    algorithms: tuple[str, ...]
    problems: tuple[str, ...]
    epochs: float
    checkpoints: int | tuple[float, ...] = 1


Measured = Mapping[StudySweep, Results]


@dataclass(frozen=True)
class Study:
    """Each experiment turns the results of the sweeps into claims and a section of the report."""

    title: str
    set_up: Sequence[str]
    sweeps: Sequence[StudySweep]
    experiments: Sequence[Callable[[Measured], Findings]]

    def measure(self, out: Path, seeds: int, **options: Any) -> Measured:
        """Do the runs that the sweeps' folders lack. `options` go to `harness.run`."""
        measured = {}
        for sweep in self.sweeps:
            settings = {"seeds": seeds, "epochs": sweep.epochs, "checkpoints": sweep.checkpoints, **options}
            measured[sweep] = run(sweep.algorithms, sweep.problems, out=out / sweep.folder, **settings)
        return measured

    def report(
        self,
        measured: Measured,
        out: Path,
        figures: Iterable[str] = (),
        tables: Iterable[str] = (),
        command: str | None = None,
    ) -> list[Claim]:
        """Write `out/report.html`, and give the claims at its head."""
        with house_style():
            findings = [experiment(measured) for experiment in self.experiments]
        claims = [claim for own, _ in findings for claim in own]
        sections = [
            Section("Claims", tables=[Table("claims", pd.DataFrame(claims))]),
            Section("Set-up", self.set_up),
            *(section for _, section in findings),
        ]
        exports: dict[str, Any] = {"figures": figures, "tables": tables}
        results = together(measured)
        write_page(
            results, out, title=self.title, sections=sections, method=METHOD, command=command, **exports
        )
        return claims


def together(measured: Measured) -> Results:
    """The runs of all the sweeps, with each distinct origin once."""
    runs = pd.concat([results.runs for results in measured.values()], ignore_index=True)
    origin = pd.concat([results.origin for results in measured.values()], ignore_index=True)
    origin = origin.drop(columns="sweep").drop_duplicates(["machine", "commit", "jobs"])
    return Results(runs, pd.DataFrame(), origin=origin)
