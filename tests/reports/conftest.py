import dataclasses
import io

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

from tests.statistics.simulated import noisy, simulate


@pytest.fixture(scope="session")
def sweep():
    """Results with something for every section of the report."""
    rows = []
    for problem, n in (("spiked[n=16]", 16), ("spiked", 64)):
        where = {"problem": problem, "n": n}
        rows += noisy("sanger", 50 * n, **where) + noisy("oja", 200 * n, ritz=True, **where)
    rows += noisy(
        "foldiak[rate=9]", 1e5, problem="spiked", status="diverged", message="weights [/not] finite"
    )
    rows += noisy("sgd", 2e3, problem="sine", family="network")
    rows += noisy("scg", 2e3, problem="sine", family="network", status="timeout", message="over 5 s")
    images, line = np.random.default_rng(0).normal(size=(3, 8, 8)), np.linspace([0, -1e6], [1, 1e6], 20)
    pictures = pd.DataFrame(
        [
            ("sanger", "spiked", 0, "true", images),
            ("sanger", "spiked", 0, "learned", images),
            ("sgd", "sine", 0, "fit", line),
            ("sgd", "sine", 0, "points", line[::3]),
        ],
        columns=["algorithm", "problem", "seed", "name", "values"],
    )
    return dataclasses.replace(simulate(rows, jobs=2, missing=7, superseded=3), pictures=pictures)


@pytest.fixture
def printed():
    """What a function prints to the console that is its last argument, at 80 columns."""

    def capture(function, *arguments):
        console = Console(file=io.StringIO(), width=80)
        function(*arguments, console)
        return console.file.getvalue()

    return capture
