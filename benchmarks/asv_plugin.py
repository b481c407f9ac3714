"""A plug-in for asv. The fork server saves each benchmark its imports, but asv refuses it on Windows."""

import sys
from typing import Any

from asv import runner


def setup() -> None:
    """On Windows, start each benchmark afresh, whatever the config says."""
    if sys.platform == "win32":
        runner.get_spawner = _spawner


def _spawner(environment: Any, benchmark_dir: str, launch_method: str) -> Any:
    return runner.Spawner(environment, benchmark_dir)
