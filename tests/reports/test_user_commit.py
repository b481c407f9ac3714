"""The origin names the commit of the user's own repository."""

import shutil
import subprocess

import pytest

import harness
from harness import reports
from harness.origin import describe_repositories

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="no Git on the PATH")


def committed(folder):
    def git(*arguments):
        identity = "-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"
        return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True).strip()

    for command in ("init -q", "add .", "commit -qm First"):
        git(*command.split())
    return git("rev-parse", "HEAD")


@pytest.mark.slow
def test_a_suites_repository_is_recorded_and_shown(tmp_path, write, learnbench):
    suite = write("paper/suite.toml", 'algorithms = ["lbfgs"]\nproblems = ["sine"]\nseeds = 1\nepochs = 5\n')
    commit = committed(suite.parent)
    learnbench("run", suite, "--out", "out", "--no-report")
    results = harness.load(tmp_path / "out")
    assert results.origin[["user_repository", "user_commit"]].values.tolist() == [["paper", commit]]
    assert commit in reports.write_page(results, tmp_path, title="", sections=[]).read_text("utf-8")


def test_changes_are_marked_and_the_working_folder_stands_in(tmp_path, write, monkeypatch):
    rule, loose = write("paper/rule.py", "a = 1"), write("loose.py", "")
    commit = committed(rule.parent)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    monkeypatch.chdir(tmp_path)
    assert describe_repositories([loose]) == {"user_repository": "", "user_commit": ""}
    assert describe_repositories([loose, rule])["user_commit"] == commit
    assert describe_repositories([rule, write("paper/new.py", "")])["user_commit"] == f"{commit}+changes"
    monkeypatch.chdir(rule.parent)
    assert describe_repositories([loose])["user_commit"] == commit
    rule.write_text("a = 22")
    assert describe_repositories([rule])["user_commit"] == f"{commit}+changes"
