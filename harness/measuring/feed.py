"""Handing a rule its samples, piece by piece, in an order that only the seed decides."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorithms.kernels.jit import kernel
from algorithms.kernels.simd import aligned_zeros
from harness.measuring.rows import Indices, Rows, frozen, rows_within

Piece = tuple[NDArray[Any], ...]
Source = Callable[[int], Iterator[Piece]]
"""Gives that many samples in pieces. A piece is valid until the next one is drawn."""

_PIECE_BYTES = 256 << 10  # it stays in the second-level cache, so no rule waits for memory
_BATCH_ROWS, _BATCH_BYTES = 512, 16 << 20  # but a batch that is cut in two takes two passes over the weights


def piece_rows(width: int) -> int:
    """The rows in a piece of samples that wide."""
    return rows_within(_PIECE_BYTES, width)


@kernel(allocates=False)
def _deal(deck: Indices, position: int, random: NDArray[np.uint64], shuffle: bool, hand: Indices) -> None:
    """Go on with a Fisher–Yates shuffle that starts again at each epoch, drawing from SplitMix64."""
    state = random[0]
    for i in range(len(hand)):
        if shuffle:
            state += np.uint64(0x9E3779B97F4A7C15)
            bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            left = np.uint64(len(deck) - position)
            other = position + np.int64((bits >> np.uint64(32)) * left >> np.uint64(32))
            deck[position], deck[other] = deck[other], deck[position]
        hand[i] = deck[position]
        position = position + 1 if position + 1 < len(deck) else 0
    random[0] = state


def epochs_of(
    tables: tuple[Rows, ...],
    key: int,
    shuffle: bool,
    numbered: bool = False,
    dtype: str = "float64",
    in_batches: bool = False,
) -> Source:
    """Matching rows of the tables, each once an epoch. `key` decides the order.

    If they are `numbered`, each piece ends with the rows' numbers.
    """
    width = sum(table.width for table in tables)
    size = max(piece_rows(width), min(_BATCH_ROWS, rows_within(_BATCH_BYTES, width)) if in_batches else 1)
    if not shuffle and all(table.is_as_given for table in tables):
        return functools.partial(_views, tables, size, numbered, dtype)
    return functools.partial(_copies, tables, size, key, shuffle, numbered, dtype)


def _copies(
    tables: tuple[Rows, ...], size: int, key: int, shuffle: bool, numbered: bool, dtype: str, samples: int
) -> Iterator[Piece]:
    count, size = tables[0].count, min(size, samples)
    deck, hand, random = np.arange(count), np.empty(size, np.int64), np.array([key], np.uint64)
    buffers = tuple(aligned_zeros(size, table.width, dtype=dtype) for table in tables)
    for start in range(0, samples, size):
        if samples - start < size:
            hand, buffers = hand[: samples - start], tuple(each[: samples - start] for each in buffers)
        _deal(deck, start % count, random, shuffle, hand)
        for table, buffer in zip(tables, buffers, strict=True):
            table.take(hand, buffer)
        yield (*buffers, hand) if numbered else buffers


def _views(tables: tuple[Rows, ...], size: int, numbered: bool, dtype: str, samples: int) -> Iterator[Piece]:
    """Rows that need no shuffling, centring or converting need no copying, so long as they are read-only."""
    count = tables[0].count
    copies = max(min(size, samples) // count, 1)
    arrays, numbers = (
        [table.repeated(copies) for table in tables],
        np.tile(np.arange(count * numbered), copies),
    )
    length, size = count * copies, 8 * size  # the processor fetches rows in order ahead of their use
    for first in range(0, samples, length):
        for start in range(0, min(length, samples - first), size):
            span = slice(start, min(start + size, samples - first))
            piece = tuple(frozen(array[span], dtype) for array in arrays)
            yield (*piece, numbers[span]) if numbered else piece
