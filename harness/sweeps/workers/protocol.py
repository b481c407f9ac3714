"""What a runner and its worker process say to each other.

The runner greets the worker with a sweep's settings, sends lists of `Job`s or single `Call`s, and ends the
sweep with None. Each answer comes with whether the worker is now unfit for another run.
"""

import pickle
import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from harness.measuring.measure import Checkpoints

_SIZE = struct.Struct("<Q")
_MARK = b"\0"


@dataclass(frozen=True)
class Job:
    """Some rules to run on one problem and seed. Both are known by their indices in the payload."""

    problem: int
    seed: int
    rules: tuple[int, ...]
    epochs: float
    checkpoints: Checkpoints
    seconds: float | None = None
    journal: Path | None = None
    """Where each run writes its checkpoints, so that a time-out does not lose them."""
    recovers: bool = False
    """The rule has timed out: score what is in the journal, and run nothing."""


@dataclass(frozen=True)
class Call:
    """A function to call on the rule at an index in the payload. It is sent by its name."""

    function: Callable[[Any], Any]
    rule: int
    timeout: float


class Disconnected(Exception):
    """The other process has gone. The argument is `faulthandler`'s report, if it made one."""


def send(pipe: IO[bytes], message: Any) -> None:
    """Write one message, or raise `PicklingError` and write nothing."""
    try:
        body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        raise pickle.PicklingError(f"The result cannot be sent from the worker: {error}") from None
    pipe.write(_MARK + _SIZE.pack(len(body)))
    pipe.write(body)
    pipe.flush()


def receive(pipe: IO[bytes]) -> Any:
    """Read one message. Text on the pipe is `faulthandler`'s report of a crash or a time-out.

    On Windows it also reports faults that are then handled, so a message may follow.
    """
    text = bytearray()
    while (byte := pipe.read(1)) not in (_MARK, b""):
        text += byte
    header = pipe.read(_SIZE.size)
    size = _SIZE.unpack(header)[0] if len(header) == _SIZE.size else 1
    if len(body := pipe.read(size)) < size:
        raise Disconnected(text.decode(errors="replace"))
    try:
        return pickle.loads(body)
    except Exception as error:
        raise pickle.UnpicklingError(f"The result cannot be read outside the worker: {error!r}") from None
