"""The names of the tables' columns. docs/results.md says what each means."""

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
RUN_COLUMNS = (
    *(*KEYS, "status", "message", *COSTS, "compile_seconds", "error", "target"),
    *(f"{cost}_to_target" for cost in COSTS),
    "failed_attempts",
)
SIZES = ("n", "rows", "components", "hidden", "outputs", "parameters", "validation_rows", "test_rows")
SETTING_COLUMNS = (
    *("family", "epochs", "budget", "budget_seconds", *SIZES),
    *(
        "ranked_by",
        "stopped_early",
        "truth_moves",
        "auto_seeds",
        "caveat",
        "schedule",
        "ritz",
        "one_shot",
        "flops_lower_bound",
        "busy",
        "source",
        "sweep",
        "machine",
    ),
)
RESERVED = frozenset((*RUN_COLUMNS, *SETTING_COLUMNS, "start_value", "relative_target", "best_found"))
COMPONENT_COLUMNS = (
    *("eigenvalue", "learned_eigenvalue", "eigenvalue_error", "absolute_eigenvalue_error"),
    *("weight_error", "alignment"),
)
