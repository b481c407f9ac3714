"""What a runner and its worker say to each other, and a worker and its children.

A sweep begins with its `Settings`, goes on with lists of `Job`s, each of which gets one answer, and ends
with None. An exception in place of an answer means that the rest of the list is dropped.
"""

import pickle
import struct
from collections.abc import Callable
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal, NamedTuple

from harness.sweeps.workers.buffers import keeping_large

if TYPE_CHECKING:
    from harness.measuring.measure import Checkpoints
    from harness.sweeps.workers.payload import Payload

NOTHING = -1
"""In place of an index in the payload."""
_SIZE = struct.Struct("<Q")
_MARK = b"\0"


class Settings(NamedTuple):
    """What all of a sweep's jobs share."""

    payload: "Payload"
    timeout: float | None
    count_flops: bool
    version: tuple[int, str]
    """That of the learnbench which the workers must have."""


class Job(NamedTuple):
    """Something to do with a problem and a rule, which are known by their indices in the payload."""

    action: Literal["measure", "replay", "warm", "observe", "probe", "recover", "count", "call"]
    """The method of `Worker` that does it."""
    problem: int = NOTHING
    rule: int = NOTHING
    seed: int = 0
    epochs: float = 1
    checkpoints: "Checkpoints" = None
    seconds: float | None = None
    data_hash: str = ""
    """What a user's problem must make."""
    until: int | None = None
    """The samples at which a replay ends."""
    journal: Path | None = None
    """Where a run writes its checkpoints, so that a time-out does not lose them."""
    function: Callable[[Any], Any] | None = None
    """What to call on the rule. It is sent by its name."""


class TaskReady(NamedTuple):
    """Sent ahead of an answer: the problem has been made, and gives the runs these columns."""

    columns: dict[str, Any]


class Compiling:
    """Sent ahead of the answer to a warm-up: a kernel was not in the cache."""


class Died(Exception):
    """A process has ended. The arguments are `faulthandler`'s report, if it made one, and the exit status."""


def send(pipe: IO[bytes], message: Any) -> None:
    """Write one message: the number of its parts, and then each part's size and bytes."""
    buffers: list[memoryview] = []
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL, buffer_callback=keeping_large(buffers))
    pipe.write(_MARK + _SIZE.pack(1 + len(buffers)))
    for part in (memoryview(body), *buffers):
        pipe.write(_SIZE.pack(len(part)))
        pipe.write(part)
    pipe.flush()


def receive(pipe: Any) -> Any:
    """Read one message, or raise EOFError with any text before the end, which is `faulthandler`'s report."""
    text = bytearray()
    while (byte := pipe.read(1)) not in (_MARK, b""):
        text += byte

    def read(size: int) -> bytearray:
        if pipe.readinto(part := bytearray(size)) < size:
            raise EOFError(text.decode(errors="replace"))
        return part

    def number() -> int:
        return _SIZE.unpack(read(_SIZE.size))[0]

    body, *buffers = [read(number()) for _ in range(number())]
    return pickle.loads(body, buffers=buffers)
