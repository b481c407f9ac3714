"""The reproduction studies: two published sets of experiments, rebuilt with a verdict on each claim."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.studies.study import Study

NAMES = ("curve-fit", "aprl")
SEEDS = 30


def find(name: str) -> "Study":
    """The study of that name, or a ValueError."""
    if name not in NAMES:
        raise ValueError(f"There is no study {name!r}. Choose {' or '.join(NAMES)}.")
    return importlib.import_module(f"{__name__}.{name.replace('-', '_')}").STUDY
