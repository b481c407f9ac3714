"""Reports: the HTML page with its figures and tables, the terminal's ranking, and the notebook's view."""

from harness.reports.changes import print_changes as print_changes
from harness.reports.formats import check_formats as check_formats
from harness.reports.labels import rule_labels as rule_labels
from harness.reports.page import write_page as write_page
from harness.reports.report import notebook_html as notebook_html
from harness.reports.report import write_report as write_report
from harness.reports.section import Plot as Plot
from harness.reports.section import Section as Section
from harness.reports.section import Table as Table
from harness.reports.style import add_legend as add_legend
from harness.reports.style import literal as literal
from harness.reports.style import new_figure as new_figure
from harness.reports.style import rule_styles as rule_styles
from harness.reports.terminal import print_ranking as print_ranking
