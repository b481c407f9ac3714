"""Reading a store into tables."""

import json
import math
import numbers
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness import columns
from harness.arguments import checked_path
from harness.best_found import best_values, has_unknown_minimum, measured_from
from harness.description import Description
from harness.names import remembered
from harness.reaching import with_costs_to_target
from harness.results import Results
from harness.sweeps.store.connection import connect
from harness.sweeps.store.schema import FILE_NAME
from harness.sweeps.store.selection import Selection, select

_BATCH = 1000
"""Runs read at a time: a few megabytes."""


def load(folder: str | os.PathLike[str], sweep: int | None = None) -> Results:
    """The results in a folder, or what they were after the sweep with that number.

    Each algorithm is shown as its source last was, and each problem under its last data and budget.
    Runs from before such a change are counted in `superseded`, and their `sweep` brings them back.
    """
    if isinstance(sweep, bool) or not isinstance(sweep, numbers.Real | None):
        raise ValueError(f"sweep must be a whole number, not {sweep!r}.")
    return read(checked_path("folder", folder, "a folder of results"), sweep, only_requested=False)


def read(folder: Path, sweep: int | None, only_requested: bool) -> Results:
    """As `load`, or with only the runs that the sweep asked for."""
    results = _as_stored(folder, sweep, only_requested)
    if not has_unknown_minimum(results):
        return results
    return measured_from(results, best_values(results, _as_stored(folder, sweep, only_requested=False)))


def _as_stored(folder: Path, sweep: int | None, only_requested: bool) -> Results:
    folder = folder.parent if folder.name == FILE_NAME else folder
    with connect(folder) as connection:
        (latest,) = connection.execute("SELECT ifnull(max(id), 0) FROM sweeps").fetchone()
        if sweep is not None and sweep not in range(1, latest + 1):
            raise ValueError(f"'{folder}' holds sweeps 1 to {latest}, not {sweep}.")
        chosen = select(connection, int(sweep or latest), only_requested)
        descriptions = {row["family"]: row.pop("description") for row in chosen.rows.values()}
        families = {name: Description.from_json(values) for name, values in descriptions.items()}
        tables = _Tables(connection, chosen)
        runs = tables.runs(families)
        results = Results(
            runs,
            tables.curves(runs),
            tables.components(runs),
            pd.DataFrame(tables.pictures, columns=[*columns.KEYS, "name", "values"]),
            _origin(connection, runs),
            chosen.missing,
            chosen.superseded,
            families,
            names=remembered(folder),
        )
        return with_costs_to_target(results, tables.curve_rows)


class _Tables:
    """Reads the chosen runs a batch at a time, so that little is held besides the tables themselves."""

    def __init__(self, connection: sqlite3.Connection, selection: Selection) -> None:
        self._connection, self._selection, chosen = connection, selection, selection.runs
        self._lengths = np.array([run.checkpoints for run in chosen], np.int64)
        self._starts = np.cumsum(self._lengths) - self._lengths
        self.curve_rows = self._starts, self._starts + self._lengths
        self._curves: dict[str, np.ndarray] = defaultdict(lambda: np.full(self._lengths.sum(), np.nan))
        self._always: set[str] = set()  # the columns of `curves` even where no run has a curve
        self._runs: list[pd.DataFrame] = []
        self._components: list[bytes] = []
        self.pictures: list[tuple[Any, ...]] = []
        for first in range(0, len(chosen), _BATCH):
            ids = json.dumps([run.id for run in chosen[first : first + _BATCH]])
            query = """SELECT runs.* FROM json_each(?) AS ids
                CROSS JOIN runs ON runs.id = ids.value ORDER BY ids.key"""
            batch = connection.execute(query, (ids,))
            batch.row_factory = sqlite3.Row
            self._add(first, batch)

    def _add(self, first: int, batch: Iterable[sqlite3.Row]) -> None:
        rows = []
        for index, run in enumerate(batch, first):
            row = self._selection.rows[run["cell"]] | json.loads(run["row"])
            row |= self._other_attempts(run, row)
            rows.append(row | {name: run[name] for name in ("seed", "data_hash", "sweep", "machine")})
            if count := run["checkpoints"]:
                start, curves = (
                    int(self._starts[index]),
                    np.frombuffer(run["curves"], "<f8").reshape(-1, count),
                )
                for name, values in zip(json.loads(run["curve_columns"]), curves, strict=True):
                    self._curves[name][start : start + count] = values
            self._components.append(run["components"] or b"")
            if run["pictures"]:
                values, keys = np.frombuffer(run["pictures"], "<f8"), [rows[-1][key] for key in columns.KEYS]
                for name, shape in json.loads(run["picture_shapes"]).items():
                    picture, values = np.split(values, [math.prod(shape)])
                    self.pictures.append((*keys, name, picture.reshape(shape)))
        self._runs.append(pd.DataFrame(rows))

    def _other_attempts(self, run: sqlite3.Row, row: dict[str, Any]) -> dict[str, Any]:
        """The columns that keep a run's crashes on record after it has been tried again."""
        failures = self._selection.failures.get((run["cell"], run["seed"]), ())
        crashes = [each for each in failures if each != run["id"]]
        if not crashes or row["status"] == "failed":
            return {"failed_attempts": len(crashes)}
        sweep, crash = self._connection.execute(
            "SELECT sweep, row FROM runs WHERE id = ?", crashes[-1:]
        ).fetchone()
        message = f"{row['message']} It failed in sweep {sweep}: {json.loads(crash)['message']}"
        return {"failed_attempts": len(crashes), "message": message.lstrip()}

    def runs(self, families: dict[str, Description]) -> pd.DataFrame:
        runs = pd.concat(self._runs, ignore_index=True) if self._runs else pd.DataFrame()
        errors = [
            name for family in dict.fromkeys(runs.get("family", ())) for name in families[family].errors
        ]
        self._always = {*columns.COSTS, "error", *errors}
        return columns.conformed(runs, errors)

    def curves(self, runs: pd.DataFrame) -> pd.DataFrame:
        values = {name: self._curves[name] for name in runs if name in self._curves or name in self._always}
        values["samples"] = values["samples"].astype(np.int64)
        return pd.DataFrame(_repeated_keys(runs, self._lengths) | values, copy=False)

    def components(self, runs: pd.DataFrame) -> pd.DataFrame:
        width = len(columns.COMPONENT_COLUMNS)
        counts = np.array([len(blob) // (8 * width) for blob in self._components], np.int64)
        table = np.frombuffer(b"".join(self._components), "<f8").reshape(-1, width).T.copy()
        values = dict(zip(columns.COMPONENT_COLUMNS, table, strict=True))
        numbers = np.arange(1, counts.sum() + 1) - np.repeat(np.cumsum(counts) - counts, counts)
        return pd.DataFrame(_repeated_keys(runs, counts) | {"component": numbers} | values, copy=False)


def _repeated_keys(runs: pd.DataFrame, counts: np.ndarray) -> dict[str, Any]:
    return {key: runs[key].array.repeat(counts) for key in columns.KEYS}


def _origin(connection: sqlite3.Connection, runs: pd.DataFrame) -> pd.DataFrame:
    used = set(runs[["sweep", "machine"]].drop_duplicates().itertuples(index=False, name=None))
    query = """SELECT sweep, machine, details, jobs, started, command, notes
        FROM machines JOIN sweeps ON sweep = sweeps.id ORDER BY sweep, machine"""
    found = connection.execute(query)
    found.row_factory = sqlite3.Row
    rows = [json.loads(row["details"]) | dict(row) for row in found if row[:2] in used]
    return columns.with_columns(
        pd.DataFrame(rows, columns=list(columns.ORIGIN_COLUMNS)), columns.ORIGIN_COLUMNS
    )
