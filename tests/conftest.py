import io
import logging
import signal
import subprocess
import sys
import textwrap

import pytest

from algorithms import rules
from harness.cli import main
from harness.families.contract import problems
from harness.sweeps.store.writer import Writer

LONGEST = [  # neighbours need different kernels, so that two cores do not compile the same ones
    "conformance/test_check",
    "flops/test_counting",
    "test_vector_widths",
    "networks/test_bases",
    "test_track",
    "general/test_hebbian",
    "test_new",
    "core/test_faults",
    "conformance/test_writing_a_rule",
]

# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    """The whole suite runs on up to four cores, a file at a time. Named tests run in this process."""
    options = config.option
    is_whole = not (
        options.file_or_dir or options.keyword or options.usepdb or hasattr(config, "workerinput")
    )
    if is_whole and getattr(options, "numprocesses", 0) is None:
        options.numprocesses, options.maxprocesses, options.dist = "logical", 4, "loadfile"
        options.loadscopereorder = False
    return (yield)


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no core is left alone with one at the end."""
    places = {f"tests/{name}.py": place for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.nodeid.partition("::")[0], len(places)))


@pytest.fixture(autouse=True)
def registries_restored():
    """What a test registers is gone afterwards."""
    before = [(registry, dict(registry)) for registry in (rules, problems)]
    yield
    for registry, classes in before:
        registry._classes = classes


@pytest.fixture(autouse=True, scope="session")
def machine_never_busy():
    """Sweeps in this process store their runs as undisturbed, so that no test depends on the load."""
    add = Writer.add

    def add_undisturbed(writer, cell, outcome):
        outcome.answer.row["busy"] = outcome.answer.row.get("pretend_busy", 0) > 0
        add(writer, cell, outcome)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Writer, "add", add_undisturbed)
        yield


@pytest.fixture
def learnbench(tmp_path):
    """Run the command line in the test's folder and in this process, and check its exit status."""

    def run(*arguments, status=0):
        output, errors = io.StringIO(), io.StringIO()
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
            patch.chdir(tmp_path)
            patch.setattr(sys, "argv", ["learnbench", *map(str, arguments)])
            patch.setattr(sys, "stdout", output)
            patch.setattr(sys, "stderr", errors)
            patch.setattr(logging.getLogger("learnbench"), "propagate", False)  # so it writes to stderr
            for registry in (rules, problems):
                patch.setattr(registry, "_classes", dict(registry))
            main()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        assert (ended.value.code or 0) == status, output.getvalue() + errors.getvalue()
        return output.getvalue() + errors.getvalue()

    return run


@pytest.fixture
def learnbench_process(tmp_path):
    """As `learnbench`, in a new process."""

    def run(*arguments, status=0):
        command = [sys.executable, "-m", "harness", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout + done.stderr

    return run


@pytest.fixture
def write(tmp_path):
    """Write a file of indented text into the test's folder."""

    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write
