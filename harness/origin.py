"""Where results come from: the machine, the libraries and the commit."""

import contextlib
import functools
import hashlib
import json
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

_LIBRARIES = ("learnbench", "numba", "numpy", "scipy", "scikit-learn")


def _output(*command: str) -> str:
    return subprocess.run(
        command, capture_output=True, encoding="utf-8", errors="replace", check=True
    ).stdout.strip()


if sys.platform == "win32":
    import winreg

    def _registry_value(path: str, name: str) -> str:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key:
            return str(winreg.QueryValueEx(key, name)[0]).strip()


def _processor() -> str:
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        if sys.platform == "win32":
            return _registry_value(r"HARDWARE\DESCRIPTION\System\CentralProcessor\0", "ProcessorNameString")
        if sys.platform == "darwin":
            return _output("/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string")
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text(encoding="utf-8")):
            return found[1]
    return platform.processor() or platform.machine()


def _system_id() -> str:
    """What the system calls this machine, whatever network it is on. Failing that, its host name."""
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        if sys.platform == "win32":
            return _registry_value(r"SOFTWARE\Microsoft\Cryptography", "MachineGuid")
        if sys.platform == "darwin":
            device = _output("/usr/sbin/ioreg", "-rd1", "-c", "IOPlatformExpertDevice")
            if found := re.search(r'"IOPlatformUUID" = "(.+)"', device):
                return found[1]
        # Containers from one image share its machine-id wherever they run. They have no systemd.
        file = (
            "/etc/machine-id" if Path("/run/systemd/system").is_dir() else "/proc/sys/kernel/random/boot_id"
        )
        return Path(file).read_text(encoding="utf-8").strip() or platform.node()
    return platform.node()


def _machine_name() -> str:
    """The processor, and a hash too short to give the system's id away."""
    processor = _processor()
    digest = hashlib.sha256(
        ascii(("learnbench", _system_id(), processor, os.cpu_count())).encode()
    ).hexdigest()
    return f"{digest[:8]} ({processor})"


def _head(folder: Path, digits: int) -> str:
    """The commit of the repository that holds the folder, marked if its files have changed since."""
    options = "--always", f"--abbrev={digits}", "--exclude=*", "--dirty=+changes"
    return _output("git", "-C", str(folder), "describe", *options)


def _commit() -> str:
    """Of the checkout, or of the git URL that learnbench was installed from."""
    root = Path(__file__).parent.parent
    with contextlib.suppress(OSError, subprocess.CalledProcessError, metadata.PackageNotFoundError):
        if (root / ".git").exists():
            return _head(root, 12)
        installed = json.loads(metadata.distribution("learnbench").read_text("direct_url.json") or "{}")
        return installed.get("vcs_info", {}).get("commit_id", "")[:12]
    return ""


def describe_repositories(files: Iterable[str | os.PathLike[str]]) -> dict[str, str]:
    """The `origin` columns for the repositories that hold a user's files, or else the working folder."""
    commits = _commits([Path(file).expanduser().resolve() for file in files]) or _commits([Path()])
    return {
        "user_repository": ", ".join(root.name for root in commits),
        "user_commit": ", ".join(commits.values()),
    }


def _commits(paths: list[Path]) -> dict[Path, str]:
    """By each repository's folder. A file that is in no commit counts as a change."""
    commits: dict[Path, str] = {}
    for path in dict.fromkeys(paths):
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            git = "git", "--literal-pathspecs", "-C", str(path if path.is_dir() else path.parent)
            root = Path(_output(*git, "rev-parse", "--show-toplevel"))
            commits[root] = commits.get(root) or _head(root, 40)
            if path.is_file() and not _output(*git, "ls-files", "--", path.name):
                commits[root] = commits[root].removesuffix("+changes") + "+changes"
    return commits


@functools.cache
def describe_machine() -> dict[str, str]:
    """This machine's columns of the `origin` table."""
    versions = [f"Python {platform.python_version()}"]
    for library in _LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.append(f"{library} {metadata.version(library)}")
    return {
        "machine": _machine_name(),
        "host": platform.node(),
        "processor": _processor(),
        "platform": f"{platform.system()} {platform.machine()}",
        "versions": ", ".join(versions),
        "commit": _commit(),
    }
