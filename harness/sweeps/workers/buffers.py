"""Pickling large arrays without copying them."""

import pickle
from collections.abc import Callable

_LARGE_BYTES = 16 << 20
"""An array of this size goes beside its pickle and not in it, and so is copied only into its receiver."""


def keeping_large(buffers: list[memoryview]) -> Callable[[pickle.PickleBuffer], bool]:
    """A pickler's `buffer_callback` that leaves large arrays out, and adds views of them to `buffers`."""

    def is_in_band(buffer: pickle.PickleBuffer) -> bool:
        if is_large := buffer.raw().nbytes >= _LARGE_BYTES:
            buffers.append(buffer.raw())
        return not is_large

    return is_in_band
