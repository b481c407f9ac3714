"""A plug-in for asv, which runs in asv's own process."""

import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from asv import environment, runner, util
from asv.commands.continuous import Continuous


class Installed(environment.Environment):
    """The Python that asv runs in, beside a checkout of the commit under test.

    Nothing is built, fetched or installed, so learnbench and the libraries are the user's own. asv's
    `existing` environment is the same in that, but cannot check out a commit.
    """

    tool_name = "learnbench"
    matches_python_fallback = False

    @classmethod
    def matches(cls, python: str) -> bool:
        return python == f"{sys.version_info.major}.{sys.version_info.minor}"

    def __init__(self, conf: Any, python: str, requirements: Any, tagged_env_vars: Any) -> None:
        if requirements or not self.matches(python):
            raise environment.EnvironmentUnavailable(
                f"The environment 'learnbench' is {sys.executable}, with the packages that it has."
            )
        self._requirements = requirements  # the base class reads it before setting it
        super().__init__(conf, python, requirements, tagged_env_vars)

    def check_presence(self) -> bool:
        return Path(self._path).is_dir()

    def _setup(self) -> None:
        Path(self._path).mkdir()

    def install_project(self, conf: Any, repo: Any, commit_hash: str) -> None:
        self.checkout_project(repo, commit_hash)

    def run(self, args: list[str], **options: Any) -> Any:
        variables = {**options.pop("env", os.environ), **self._global_env_vars}
        if search_path := variables.get("PYTHONPATH"):  # asv drops it unless it has both names
            folders = (str(Path(each).absolute()) for each in search_path.split(os.pathsep))
            variables["PYTHONPATH"] = variables["ASV_PYTHONPATH"] = os.pathsep.join(folders)
        return util.check_output([sys.executable, *args], env=variables, **options)


class _KeptServer(runner.ForkServer):
    """A commit's fork server, which serves all of its rounds."""

    preimport = functools.cache(runner.ForkServer.preimport)

    def close(self) -> None:
        """asv calls this after each round."""


def _with_kept_servers(compare: Callable[..., Any]) -> Callable[..., Any]:
    """`asv continuous` with a server for each commit. One for each round would take most of its time."""

    def run(*arguments: Any, **options: Any) -> Any:
        servers, usual = {}, runner.get_spawner

        def get_spawner(env: Any, benchmark_dir: str, launch_method: str) -> Any:
            if launch_method != "forkserver":
                return usual(env, benchmark_dir, launch_method)
            if (key := (env.name, env._global_env_vars.get("ASV_COMMIT"))) not in servers:
                servers[key] = _KeptServer(env, benchmark_dir)
            return servers[key]

        runner.get_spawner = get_spawner
        try:
            return compare(*arguments, **options)
        finally:
            runner.get_spawner = usual
            for server in servers.values():
                runner.ForkServer.close(server)

    return run


def setup() -> None:
    """On Windows, where asv refuses the fork server, start each benchmark afresh."""
    if sys.platform == "win32":
        runner.get_spawner = lambda env, benchmark_dir, launch_method: runner.Spawner(env, benchmark_dir)
    else:
        Continuous.run = _with_kept_servers(Continuous.run)
