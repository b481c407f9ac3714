"""Rules in users' own files, which `LEARNBENCH_PLUGINS` lists as `PATH` lists folders."""

import os
from pathlib import Path

from harness.plugins import load_plugin


def load_plugins() -> None:
    """Load the files. Where asv installs commits, a relative path is in the commit under test."""
    for file in filter(None, os.environ.get("LEARNBENCH_PLUGINS", "").split(os.pathsep)):
        if Path(file).is_absolute():
            load_plugin(file)
        elif "ASV_ENV_DIR" not in os.environ:
            raise ValueError(
                f"In an existing environment, LEARNBENCH_PLUGINS needs the full path of '{file}'."
            )
        elif (committed := Path(os.environ["ASV_ENV_DIR"], "project", file)).exists():
            load_plugin(committed)
        elif not Path(os.environ["ASV_CONF_DIR"], file).exists():  # otherwise the commit is just too old
            raise ValueError(f"LEARNBENCH_PLUGINS names '{file}', which is not in the repository.")
