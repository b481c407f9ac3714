"""Reports: the HTML page with its figures and tables, the terminal's ranking, and the notebook's view."""

from typing import TYPE_CHECKING

from harness import lazy

if TYPE_CHECKING:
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

_MODULES = {
    "changes": ["print_changes"],
    "formats": ["check_formats"],
    "labels": ["rule_labels"],
    "page": ["write_page"],
    "report": ["notebook_html", "write_report"],
    "section": ["Plot", "Section", "Table"],
    "style": ["add_legend", "literal", "new_figure", "rule_styles"],
    "terminal": ["print_ranking"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = list(_HOMES)
__getattr__ = lazy.exports(__name__, _HOMES)
