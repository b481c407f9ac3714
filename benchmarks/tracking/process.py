"""Work that needs a process of its own."""

import subprocess
import sys
from typing import Any


def python(*arguments: str, **options: Any) -> str:
    """What a new interpreter prints."""
    command = [sys.executable, *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout
