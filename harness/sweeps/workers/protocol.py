"""What a runner and its worker process say to each other."""

import pickle
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any

from harness.measuring.measure import Checkpoints

_HEADER = struct.Struct("<cQ")
_MARK = b"\0"


@dataclass(frozen=True)
class Job:
    """Some rules to run on one problem and seed. Both are known by their indices in the payload."""

    problem: int
    seed: int
    rules: tuple[int, ...]
    epochs: float
    checkpoints: Checkpoints


@dataclass(frozen=True)
class Errand:
    """A function to call on the rule at an index in the payload. It is sent by its name."""

    function: Callable[[Any], Any]
    rule: int
    timeout: float


class Ended(Exception):
    """The other process has gone. The argument is its last words."""


def send(pipe: IO[bytes], message: Any) -> None:
    """Write one message."""
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    pipe.write(_HEADER.pack(_MARK, len(body)))
    pipe.write(body)
    pipe.flush()


def receive(pipe: IO[bytes]) -> Any:
    """Read one message. Anything else on the pipe is `faulthandler`'s report of a crash or a time-out."""
    header = pipe.read(_HEADER.size)
    if not header.startswith(_MARK):
        raise Ended((header + pipe.read()).decode(errors="replace"))
    size = _HEADER.unpack(header)[1] if len(header) == _HEADER.size else 1
    if len(body := pipe.read(size)) < size:
        raise Ended("")
    return pickle.loads(body)
