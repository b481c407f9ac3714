"""What a check says."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["passed", "failed", "note", "skipped"]
Verdict = tuple[Status, str]
PASSED: Verdict = ("passed", "")


@dataclass(frozen=True)
class Finding:
    """The outcome of one check of one rule. A note is worth reading, but is no failure."""

    algorithm: str
    check: str
    status: Status
    message: str
