"""Where results come from: the machine, the libraries and the commit."""

import contextlib
import functools
import json
import platform
import re
import subprocess
from importlib import metadata
from pathlib import Path

_LIBRARIES = ("learnbench", "numba", "numpy", "scipy", "scikit-learn")


def _processor() -> str:
    with contextlib.suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or platform.machine()


def _commit() -> str:
    """Of the checkout, or of the git URL that learnbench was installed from."""
    root = Path(__file__).parent.parent
    with contextlib.suppress(OSError, subprocess.CalledProcessError, metadata.PackageNotFoundError):
        if (root / ".git").exists():
            command = ["git", "describe", "--always", "--abbrev=12", "--exclude=*", "--dirty=+changes"]
            return subprocess.run(
                command, cwd=root, capture_output=True, text=True, check=True
            ).stdout.strip()
        installed = json.loads(metadata.distribution("learnbench").read_text("direct_url.json") or "{}")
        return installed.get("vcs_info", {}).get("commit_id", "")[:12]
    return ""


@functools.cache
def describe_machine() -> dict[str, str]:
    """This machine's columns of the `origin` table."""
    versions = [f"Python {platform.python_version()}"]
    for library in _LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.append(f"{library} {metadata.version(library)}")
    return {
        "machine": f"{platform.node()} ({_processor()})",
        "processor": _processor(),
        "platform": f"{platform.system()} {platform.machine()}",
        "versions": ", ".join(versions),
        "commit": _commit(),
    }
