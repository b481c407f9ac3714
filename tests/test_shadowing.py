"""A user's own module named `algorithms`."""

import subprocess
import sys

import pytest

import harness

FORMS = {"algorithms.py": "algorithms.py", "algorithms/__init__.py": "algorithms"}


@pytest.mark.parametrize("file", FORMS)
@pytest.mark.parametrize("imports", ["harness", "algorithms, harness"])
def test_a_script_is_told_what_to_rename(write, tmp_path, file, imports):
    write(file, "")
    script = write("script.py", f"import {imports}")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    last = done.stderr.splitlines()[-1]
    assert last.startswith("ImportError") and f"'{tmp_path / FORMS[file]}'" in last and "Rename it" in last


@pytest.mark.parametrize("file", FORMS)
def test_the_command_says_what_to_rename(write, learnbench_process, file):
    write(file, "")
    assert f"{FORMS[file]}' has the same name" in learnbench_process("list", status=2)


@pytest.mark.parametrize("file", FORMS)
def test_a_plug_in_that_imports_it_is_told_what_to_rename(write, file):
    write(file, "RATE = 0.1")
    with pytest.raises(ValueError, match=f"{FORMS[file]}' has the same name"):
        harness.load_plugin(write("rule.py", "from algorithms import RATE"))


def test_a_folder_that_is_no_package_hides_nothing_and_the_check_is_light(write):
    write("algorithms/notes.txt", "")
    script = write(
        "script.py", "import sys, harness; sys.exit(bool({'algorithms', 'numpy'} & {*sys.modules}))"
    )
    assert subprocess.run([sys.executable, script]).returncode == 0
