"""A machine's name."""

import platform

from harness import origin

describe = origin.describe_machine.__wrapped__


def test_a_machine_keeps_its_name_when_its_host_name_changes(monkeypatch):
    before = describe()
    monkeypatch.setattr(platform, "node", lambda: "dhcp-17.example.org")
    assert describe() == before | {"host": "dhcp-17.example.org"}


def test_two_machines_of_one_model_and_host_name_differ_and_show_no_id(monkeypatch):
    names = set()
    for system_id in ("0123456789abcdef" * 2, "0123456789abcdef" + "0" * 16):
        monkeypatch.setattr(origin, "_system_id", lambda system_id=system_id: system_id)
        names.add(describe()["machine"])
        assert system_id[:6] not in str(describe())
    assert len(names) == 2
