"""Bringing a store of format 1 or 2 up to date. Nothing else knows of those formats."""

import json
import sqlite3
from typing import Any

from harness.families.family import built_in
from harness.sweeps.store.schema import TABLES, Cell, data_version

_BUILT_IN_PROBLEMS = """
    bard beale biggs box_3d breast_cancer brown_almost_linear brown_badly_scaled brown_dennis brownian
    diabetes digits digits_classify drifting freudenstein_roth geometric helical_valley jennrich_sampson
    kowalik_osborne meyer osborne parity powell_badly_scaled powell_singular rosenbrock sine spiked
    switching teacher variably_dimensioned watson wine wood
""".split()  # noqa: SIM905
"""Those of format 2, which it measured as `MEASUREMENT_VERSION` 2 does."""
_BUILT_IN_RULES = """
    adam apex aprl ccipca exact_pca foldiak fsm incremental_pca krasulina lbfgs lm oja past rmsprop rprop
    sanger scg scipy sgd sklearn_lbfgs
""".split()  # noqa: SIM905
_PUBLISHED_STEPS = dict.fromkeys(("aprl", "ccipca", "fsm", "past"), "published") | dict.fromkeys(
    ("apex", "foldiak", "krasulina", "oja", "sanger"), "plain"
)
"""What "published" stood for in each built-in rule. In a user's rule it may have been either."""
_KEPT = "sweep machine status timeout checkpoints curve_columns curves components picture_shapes pictures"


def migrate(connection: sqlite3.Connection) -> None:
    """Rewrite the tables, within the caller's transaction."""
    changed = "cells", "requests", "runs"
    for table in changed:
        connection.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    for statement in TABLES:
        connection.execute(statement)

    def old(table: str) -> Any:
        cursor = connection.execute(f"SELECT rowid AS number, * FROM old_{table} ORDER BY rowid")
        cursor.row_factory = lambda _, row: dict(sqlite3.Row(cursor, row))
        return cursor

    def insert(table: str, row: dict[str, Any]) -> None:
        marks = ", ".join("?" * len(row))
        connection.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", list(row.values()))

    cells, first_alike = {}, {}  # type: ignore[var-annotated]
    for row in old("cells"):
        cell = _cell(row)
        # Cells that differ only in their checkpoints were shown as one.
        alike = cell.algorithm, cell.problem, row["source"], row.get("versions") or row["conditions"]
        if (number := first_alike.setdefault(alike, row["id"])) == row["id"]:
            insert("cells", {"id": number, **cell._asdict()})
        cells[row["id"]] = number, cell
    for row in old("requests"):
        seeds = json.dumps([(seed, "") for seed in json.loads(row["seeds"])])
        request = {"sweep": row["sweep"], "cell": cells[row["cell"]][0], "seeds": seeds}
        insert("requests", request | {"origin": row.get("origin", "{}")})
    for row in old("runs"):
        number, cell = cells[row["cell"]]
        insert("runs", {"cell": number, "seed": row["seed"], **_run(row, cell)})
    for table in changed:
        connection.execute(f"DROP TABLE old_{table}")


def _cell(row: dict[str, Any]) -> Cell:
    details, versions = json.loads(row["details"]), json.loads(row.get("versions", "{}"))
    if "description" not in details and details["family"] in built_in():
        details["description"] = built_in()[details["family"]].to_json()
    if details.get("schedule") == "published":
        details["schedule"] = _PUBLISHED_STEPS.get(row["algorithm"].partition("[")[0], "unknown")
    data, measurement = versions.get("data", row["conditions"]), versions.get("context", "")
    if measurement and row["problem"].partition("[")[0] in _BUILT_IN_PROBLEMS:
        data, measurement = data_version("", details["epochs"], details.get("budget_seconds")), "2"
    details["source"] = row["source"]
    is_built_in = row["algorithm"].partition("[")[0] in _BUILT_IN_RULES
    source = "" if is_built_in else versions.get("code", row["source"])
    return Cell(row["algorithm"], row["problem"], source, data, measurement, "", json.dumps(details))


def _run(row: dict[str, Any], cell: Cell) -> dict[str, Any]:
    values = json.loads(row["row"])
    values.setdefault("truth_moves", cell.problem.partition("[")[0] == "drifting")
    details = json.loads(cell.details)
    values["safeguards"] = "restarts" in values and details.get("schedule") == "adaptive"
    values["whole_table"] = details.get("one_shot", False) and "ritz" in details  # as only PCA rules have
    if "stopped_early" not in values and row["status"] in ("converged", "unconverged"):
        # Unless it finishes, a rule spends all its budget, or all the whole steps.
        left, rows = values["budget"] - values["samples"], values["rows"]
        values["stopped_early"] = left >= 2 * rows or (left > 0 and values["samples"] % rows > 0)
    is_blamed = row["status"] == "failed" and "budget" in values  # its problem had been made
    flags = {"blamed": is_blamed, "busy": values.get("busy", False), "needs_count": False}
    return {name: row[name] for name in _KEPT.split()} | flags | {"data_hash": "", "row": json.dumps(values)}
