"""The asv suite. docs/tracking.md says how to run it and what it measures.

asv runs these files, as they stand in the working tree, against whichever commit it has installed. The same
goes for `harness.tracking`, so that figures are defined alike in all commits, even those that lack it.
"""

import importlib.util
import sys
from pathlib import Path

if __name__ == "tracking":  # as asv imports it, before NumPy
    _file = Path(__file__).resolve().parents[2] / "harness/tracking/__init__.py"
    _spec = importlib.util.spec_from_file_location("harness.tracking", _file)
    assert _spec and _spec.loader
    _package = sys.modules[_spec.name] = importlib.util.module_from_spec(_spec)
    _spec.loader.exec_module(_package)
    _package.use_one_thread()
