"""The tables' columns, each declared once with its type and default. docs/results.md says what each means."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pandas as pd

KEYS = ["algorithm", "problem", "seed"]
COSTS = ["samples", "flops", "seconds"]
MOST_EPOCHS = 10**9
"""The largest budget, which stands for no limit where the budget is in seconds."""
LOOKS = (5, 10, 20, 50, 100)
"""The numbers of seeds at which automatic seeds are tested. Each look has an equal share of the level."""
SOUND = ["converged", "unconverged"]
"""The statuses of runs that went their whole course."""
UNMEASURED = ["failed", "timeout"]
"""The statuses of runs that have no costs and no final error."""


class Column(NamedTuple):
    """A column's pandas type, and its value in a row that does not give one."""

    dtype: str
    default: Any


TEXT = Column("str", "")
FLAG = Column("bool", False)
REAL = Column("float64", math.nan)
WHOLE = Column("int64", math.nan)
"""It is float64 in a table where some row has no value."""

OUTCOME_COLUMNS = {
    "algorithm": TEXT,
    "problem": TEXT,
    "seed": WHOLE,
    "status": TEXT,
    "message": TEXT,
    "samples": WHOLE,
    "flops": REAL,
    "seconds": REAL,
    "cpu_seconds": REAL,
    "compile_seconds": REAL,
    "error": REAL,
    "target": REAL,
    "samples_to_target": REAL,
    "flops_to_target": REAL,
    "seconds_to_target": REAL,
    "failed_attempts": Column("int64", 0),
}
SETTING_COLUMNS = {
    "family": TEXT,
    "epochs": REAL,
    "budget": WHOLE,
    "budget_seconds": REAL,
    "n": WHOLE,
    "rows": WHOLE,
    "components": WHOLE,
    "hidden": WHOLE,
    "outputs": WHOLE,
    "parameters": WHOLE,
    "validation_rows": WHOLE,
    "test_rows": WHOLE,
    "start_value": REAL,
    "best_found": REAL,
    "relative_target": FLAG,
    "ranked_by": TEXT,
    "stopped_early": FLAG,
    "truth_moves": FLAG,
    "auto_seeds": FLAG,
    "caveat": TEXT,
    "schedule": TEXT,
    "safeguards": FLAG,
    "algorithm_defaults": TEXT,
    "problem_defaults": TEXT,
    "path": TEXT,
    "ritz": FLAG,
    "one_shot": FLAG,
    "whole_table": FLAG,
    "flops_lower_bound": FLAG,
    "busy": FLAG,
    "source": TEXT,
    "data_hash": TEXT,
    "sweep": WHOLE,
    "machine": TEXT,
}
RUN_COLUMNS = OUTCOME_COLUMNS | SETTING_COLUMNS
RESERVED = frozenset(RUN_COLUMNS)
ORIGIN_COLUMNS = {
    "sweep": WHOLE,
    "machine": TEXT,
    "host": TEXT,
    "processor": TEXT,
    "platform": TEXT,
    "versions": TEXT,
    "commit": TEXT,
    "user_repository": TEXT,
    "user_commit": TEXT,
    "jobs": Column("int64", 1),
    "started": TEXT,
    "command": TEXT,
    "notes": TEXT,
}
COMPONENT_COLUMNS = (
    "eigenvalue",
    "learned_eigenvalue",
    "eigenvalue_error",
    "absolute_eigenvalue_error",
    "weight_error",
    "alignment",
)


def conformed(runs: "pd.DataFrame", errors: Iterable[str] = ()) -> "pd.DataFrame":
    """The runs with every declared column, filled and typed, and with these errors after the costs."""
    scores = {name: REAL for name in errors if name not in RESERVED}
    return with_columns(runs, OUTCOME_COLUMNS | scores | SETTING_COLUMNS)


def with_columns(rows: "pd.DataFrame", declared: dict[str, Column]) -> "pd.DataFrame":
    """The rows with these columns, filled and typed, and then any others that they have."""
    import pandas as pd

    table = {}
    for name, column in declared.items():
        values = rows[name] if name in rows else pd.Series(column.default, rows.index)
        if column in (REAL, WHOLE):
            table[name] = values.to_numpy("float64" if values.hasnans else column.dtype)
        else:
            table[name] = values.where(values.notna(), column.default).astype(column.dtype)
    table |= {name: rows[name] for name in rows if name not in declared}
    return pd.DataFrame(table, rows.index)
