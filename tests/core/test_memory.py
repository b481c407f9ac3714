from types import SimpleNamespace

import psutil
import pytest

import harness
from harness import memory

MACHINE = 64 * 10**9


def version_1(folder, limit, usage, cache=0):
    return {
        f"memory/{folder}/memory.limit_in_bytes": limit,
        f"memory/{folder}/memory.usage_in_bytes": usage,
        f"memory/{folder}/memory.stat": f"inactive_file 1\ntotal_inactive_file {cache}",
    }


def version_2(folder, limit, usage, cache=0):
    return {
        f"{folder}/memory.max": limit,
        f"{folder}/memory.current": usage,
        f"{folder}/memory.stat": f"anon 7\nactive_file {cache}\ninactive_file {cache}",
    }


@pytest.fixture
def confine(write, tmp_path, monkeypatch):
    def confine(membership, files):
        monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=MACHINE))
        monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "membership")
        monkeypatch.setattr(memory, "_CGROUPS", tmp_path / "cgroups")
        if membership:
            write("membership", membership)
        for name, value in files.items():
            write(f"cgroups/{name}", f"{value}\n")

    return confine


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("", {}, MACHINE),
        ("0::/", version_2(".", "max", 300), MACHINE),
        ("0::/", version_2(".", 1000, 300, cache=50), 800),
        ("0::/job/step", version_2("job", 1000, 600) | version_2("job/step", 900, 100), 400),
        ("0::/", version_2(".", 1000, 1200), 0),
        ("5:cpu:/\n4:memory:/job\n0::/", version_1("job", 1000, 300, cache=50), 750),
        ("4:memory:/docker/abc", version_1(".", 1000, 300), 700),
        ("4:memory:/", version_1(".", 2**63 - 4096, 300), MACHINE),
    ],
)
def test_free_memory_is_the_least_that_any_limit_leaves(confine, membership, files, expected):
    confine(membership, files)
    assert memory.available_memory() == expected


def test_a_sweep_that_fits_the_machine_but_not_its_cgroup_is_refused(confine):
    confine("0::/", version_2(".", 10**9, 10**8))
    with pytest.raises(ValueError, match=r"0\.9 GB is free"):
        harness.run("oja", "spiked[n=1000,samples=100000]")
