"""A real scheduler and two worker processes on loopback."""

import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import psutil
import pytest
from numpy.testing import assert_array_equal

import harness

distributed = pytest.importorskip("distributed")

PLUGIN = """
    import time
    from algorithms import PCARule, register
    from parts.steps import STEP

    @register("mine")
    class Mine(PCARule):
        pause: float = 0.05
        def advance(self, W, X):
            time.sleep(self.pause)
            for x in X:
                y = W @ x
                W += STEP * y[:, None] * (x - y @ W)
"""


@pytest.fixture
def client(tmp_path):
    dask = [sys.executable, "-m", "distributed.cli.dask_worker"]
    options = ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": tmp_path}
    with (
        distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        workers = [subprocess.Popen([*dask, cluster.scheduler_address, *options], **quiet) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=120)
            yield client
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


@pytest.mark.slow
def test_a_cluster_with_no_shared_files_and_a_killed_worker_gives_the_local_errors(client, write, tmp_path):
    plugin = write("home/rule.py", PLUGIN)
    write("home/parts/steps.py", "STEP = 0.01\n")
    np.save(tmp_path / "home/x.npy", np.random.default_rng(0).normal(size=(50, 6)) * np.arange(1, 7) / 4)
    problems = [harness.Data(tmp_path / "home/x.npy", components=2), "spiked[n=8,samples=30]"]
    options = {"seeds": 8, "epochs": 5, "checkpoints": 2, "plugins": [plugin]}
    local = harness.run(["mine", "oja"], problems, **options)
    victim, survivor = map(psutil.Process, client.run(os.getpid).values())

    def disturb(done, total):
        if done == 0:
            shutil.rmtree(tmp_path / "home")
        if done == 6:
            victim.kill()

    remote = harness.run(["mine", "oja"], problems, scheduler=client, progress=disturb, **options)
    assert remote.runs.error.notna().all(), remote.runs.message.unique()
    assert_array_equal(remote.runs.error, local.runs.error)
    assert survivor.children() == []


@pytest.mark.slow
def test_the_command_line_takes_an_address_and_time_outs_hold_there(client, write, learnbench, tmp_path):
    write("home/rule.py", PLUGIN)
    write("home/parts/steps.py", "STEP = 0.01\n")
    rules = ["--plugin", "home/rule.py", "-a", "mine[pause=1000]", "-a", "oja"]
    where = ["--scheduler", client.scheduler.address, "--out", "out", "--no-report"]
    learnbench("run", *rules, "-p", "spiked[n=8]", "--seeds", 1, "--timeout", 1, *where, status=1)
    assert list(harness.load(tmp_path / "out").runs.status) == ["timeout", "converged"]


@pytest.mark.slow
def test_a_scheduler_that_is_not_there_is_bad_input(monkeypatch):
    monkeypatch.setattr("harness.sweeps.workers.cluster.CONNECT_SECONDS", 0.5)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(ValueError, match="Cannot reach a Dask scheduler"):
            harness.run("oja", "wine", scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")


def test_an_adaptive_cluster_with_no_workers_scales_up():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=0, processes=False, protocol="tcp://", **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        cluster.adapt(minimum=0, maximum=1, interval="100ms")
        results = harness.run("oja", "spiked[n=8,samples=30]", seeds=6, scheduler=client)
    assert (results.runs.error.notna().sum(), list(results.origin.jobs)) == (6, [1])
