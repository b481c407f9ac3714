"""The harness itself: start-up, a sweep's costs beyond learning, loading and the report."""

import tempfile
import time
import timeit

import harness
from harness.tracking.benchmarks import SelfTimed, attributes

from .process import python

_TINY = {"algorithms": "sanger", "problems": "spiked[n=4,components=2,samples=10]", "epochs": 1}
_RUNS = 300  # enough that the batches in which runs are stored average out
_ROUNDS = 3  # few, since each takes seconds
_LOADS = 5  # the fastest counts, so the first may fill the file cache
_STORE = "store"  # asv keeps the folder of `setup_cache` as the working folder
_RESIDENT = """\
import psutil
before = psutil.Process().memory_info().rss
import harness, numpy
harness.fit("sanger", numpy.eye(4), components=2, epochs=1)
print(psutil.Process().memory_info().rss - before)
"""


class Running(SelfTimed):
    version = "1"
    rounds = _ROUNDS

    def time_startup(self) -> None:
        """`learnbench list`, which imports every rule."""
        self.seconds += timeit.timeit(lambda: python("-m", "harness", "list"), number=1)

    def time_first_run(self) -> None:
        """A sweep of one tiny run, nearly all of it imports and starting the worker."""
        program = f"import harness; harness.run(**{_TINY}, seeds=1)"
        self.seconds += timeit.timeit(lambda: python("-c", program), number=1)

    def time_per_run(self) -> None:
        """What each further tiny run adds to a sweep."""
        moments = {}

        def note(done: int, total: int) -> None:
            moments[done] = time.perf_counter()

        harness.run(**_TINY, seeds=_RUNS, progress=note)  # type: ignore[arg-type]
        self.seconds += (moments[_RUNS] - moments[1]) / (_RUNS - 1)

    @attributes(unit="bytes")
    def track_resident_memory(self) -> int:
        """What a process with one tiny fit behind it holds, above the bare interpreter."""
        python("-c", _RESIDENT)  # in case it has to compile
        return int(python("-c", _RESIDENT))


class Reading(SelfTimed):
    version = "1"
    rounds = _ROUNDS

    def setup_cache(self) -> None:
        harness.run(["oja", "sanger", "sgd", "scg"], ["spiked", "teacher"], seeds=10, epochs=20, out=_STORE)

    def time_load(self) -> None:
        """Reading the tables of 40 runs."""
        self.seconds += min(timeit.repeat(lambda: harness.load(_STORE), number=1, repeat=_LOADS))

    @attributes(version="2")
    def time_report(self) -> None:
        """Writing their report, with the import of `harness.reports`."""
        results = harness.load(_STORE)
        with tempfile.TemporaryDirectory() as folder:
            began = time.process_time()
            from harness.reports import write_report

            write_report(results, folder)
            self.seconds += time.process_time() - began
