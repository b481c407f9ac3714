"""How a counting process is started. Importing this changes nothing."""

import hashlib
import os
from pathlib import Path

import platformdirs

PREAMBLE = "from harness.measuring.flops import instrument; instrument.install()"
"""Python source to run before any kernel is compiled."""


def environment() -> dict[str, str]:
    """One lane, so that there is no padding to count, and a cache that timed code never reads."""
    key = hashlib.sha256(Path(__file__).with_name("instrument.py").read_bytes()).hexdigest()[:16]
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("learnbench"))
    return {"LEARNBENCH_LANES": "1", "NUMBA_CACHE_DIR": str(root / f"counting-{key}")}
