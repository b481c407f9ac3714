"""How much memory is free for this process, in a container or a batch job too."""

import contextlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
_VERSION_1 = "memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")
_VERSION_2 = "memory.max", "memory.current", ("active_file", "inactive_file")


def available_memory() -> int:
    """The bytes that can still be used: what the machine has free, or less under a cgroup's limit."""
    return min([psutil.virtual_memory().available, *_room_in_cgroups()])


def _room_in_cgroups() -> Iterator[int]:
    """The room under each limit on this process's cgroups and their ancestors."""
    for line in _MEMBERSHIP.read_text(errors="surrogateescape").splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        limit, usage, file_cache = _VERSION_1 if controllers else _VERSION_2
        group = PurePosixPath(path.lstrip("/"))
        for each in (group, *group.parents):
            folder = _CGROUPS / controllers / each
            # A container sees only its own part of the tree, and no limit is written as "max".
            with contextlib.suppress(OSError, ValueError):
                room = int((folder / limit).read_text()) - int((folder / usage).read_text())
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield max(room + sum(int(counts.get(name, 0)) for name in file_cache), 0)
