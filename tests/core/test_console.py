"""The command line in any encoding and any shell, and when it is interrupted."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness.cli.commands.tune import _path_from
from harness.console import command_text


@pytest.mark.parametrize(
    ("encoding", "shown"),
    [
        ("ascii", r"inf 2x \xe9 \u65e5 \udce9"),
        ("cp1252", r"inf 2× é \u65e5 \udce9"),
        ("utf-8", r"∞ 2× é 日 \udce9"),
        ("utf-16-le", r"∞ 2× é 日 \udce9"),
    ],
)
def test_what_an_encoding_lacks_is_spelled_out(encoding, shown):
    text = ascii("∞ 2× é 日 \udce9")
    code = f"from harness.console import *; allow_any_character(); print({text}, end='')"
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, encoding=encoding) == shown


@pytest.mark.slow
def test_a_ranking_in_a_narrow_encoding_is_followed_by_its_report(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    command = [
        sys.executable,
        "-m",
        "harness",
        "run",
        "-a",
        "sanger[rate=1e-9]",
        "-p",
        "wine",
        "--seeds",
        "1",
    ]
    subprocess.run(
        [*command, "--epochs", "1", "--out", "日本"], cwd=tmp_path, check=True, capture_output=True
    )
    assert (tmp_path / "日本/report.html").exists()


@pytest.mark.parametrize(
    ("word", "cmd", "pwsh"),
    [
        (r"C:\rules\mine.py", r"C:\rules\mine.py", r"C:\rules\mine.py"),
        ("--target-error", "--target-error", "--target-error"),
        ("a[n=[1,2]]", '"a[n=[1,2]]"', "'a[n=[1,2]]'"),
        ("R&D $(it's)", '"R&D $(it\'s)"', "'R&D $(it''s)'"),
        ("%PATH%", '""%"PATH"%""', "'%PATH%'"),
        ('say "a b"', '"say ""a b"""', "'say \"a b\"'"),
        ("my folder\\", '"my folder\\\\"', "'my folder\\'"),
        ("", '""', "''"),
    ],
)
def test_words_are_quoted_for_windows_shells(word, cmd, pwsh):
    assert (command_text([word], "cmd"), command_text([word], "pwsh")) == (cmd, pwsh)


def test_this_systems_shell_reads_back_the_words():
    words = ["a[b=[1,2]]", "it's $HOME & `x`", "%PATH%", 'a "b" c', "end\\", "", "~", "*"]
    echo = [sys.executable, "-c", "import sys; print(sys.argv[1:])"]
    command = command_text([*echo, *words], "cmd" if sys.platform == "win32" else "sh")
    assert subprocess.check_output(command, shell=True, text=True).strip() == str(words)


PRESS = "signal.raise_signal(signal.SIGINT)"
REACTIONS = {
    "raised": PRESS,
    "replaced": f"try: {PRESS}\nexcept KeyboardInterrupt: raise ImportError('failed')",
    "called bad input": f"try: {PRESS}\nexcept KeyboardInterrupt: raise ValueError('unreadable')",
    "dropped": f"ctypes.CFUNCTYPE(None)(lambda: {PRESS})()\nfor _ in range(9000): time.sleep(0.01)",
}


@pytest.mark.parametrize("module", ["typer", "numpy"])
@pytest.mark.parametrize("reaction", REACTIONS)
@pytest.mark.slow
def test_ctrl_c_during_an_import_is_quiet(module, reaction):
    code = f"""
import ctypes, signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)
react = lambda: exec({REACTIONS[reaction]!r})
sys.addaudithook(lambda event, args: event == "import" and args[0] == {module!r} and react())
import harness.__main__
"""
    done = subprocess.run([sys.executable, "-c", code, "list"], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr.strip()) == (130, "", "")


def test_a_tuned_suite_finds_its_files_from_another_drive_or_through_a_link(tmp_path):
    plugin, out = tmp_path / "mine.py", tmp_path / "out"
    assert _path_from(out, str(plugin)) == "../mine.py"
    if sys.platform == "win32":
        assert _path_from(Path("Q:/out"), str(plugin)) == plugin.resolve().as_posix()
    else:
        (tmp_path / "far/away").mkdir(parents=True)
        out.symlink_to(tmp_path / "far/away")
        assert _path_from(out, str(plugin)) == "../../mine.py"
