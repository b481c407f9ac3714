"""Statistics: functions from `Results` to DataFrames. docs/reports.md gives the methods."""

from harness.statistics.attainment import checkpoint_spacing as checkpoint_spacing
from harness.statistics.attainment import costs_to_target as costs_to_target
from harness.statistics.attainment import expected_costs as expected_costs
from harness.statistics.finals import measures as measures
from harness.statistics.held_out import best_checkpoints as best_checkpoints
from harness.statistics.regression import changes as changes
from harness.statistics.sizes import scaling_costs as scaling_costs
from harness.statistics.sizes import scaling_exponents as scaling_exponents
from harness.statistics.standing import comparisons as comparisons
from harness.statistics.standing import held_out_winners as held_out_winners
from harness.statistics.standing import ranking as ranking
from harness.statistics.standing import winners as winners
from harness.statistics.summaries import component_errors as component_errors
from harness.statistics.summaries import convergence as convergence
from harness.statistics.summaries import performance_ratios as performance_ratios
from harness.statistics.summaries import throughput as throughput
from harness.statistics.tally import overall as overall
