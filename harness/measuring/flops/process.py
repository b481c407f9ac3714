"""How a counting process is started. Importing this changes nothing."""

import hashlib
import os
from pathlib import Path

import platformdirs

PREAMBLE = "import harness.measuring.flops.hook; harness.measuring.flops.hook.install()"
"""Python source to run before any kernel is compiled."""


def environment() -> dict[str, str]:
    """One lane, so that there is no padding to count, and a cache that timed code never reads."""
    sources = (Path(__file__).with_name(name).read_bytes() for name in ("hook.py", "instrument.py"))
    key = hashlib.sha256(b"".join(sources)).hexdigest()[:16]
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("learnbench"))
    return {"LEARNBENCH_LANES": "1", "NUMBA_CACHE_DIR": str(root / f"counting-{key}")}
