"""Tell a header that is made of numbers from a first sample."""

import re

import numpy as np

from harness.datafiles.cells import ABSENT, COMMA, NUMBER, POINT, WORDS, Grid
from harness.datafiles.columns import YEARS

_LONG_BODY = 5  # the rows below that are enough to show what a sample looks like
_SOME_COLUMNS = 4  # the numbers whose order or closeness is a hint: four are in order once in 12 rows
_MANY_COLUMNS = 6  # the numbers whose order is evidence by itself: six are in order once in 360 rows
_LEAST_CODE = 1000  # consecutive numbers above this are years, wavelengths or codes
_RARELY_ORDERED = 0.2  # a row in order stands out if under this share of the samples are in order too
_MOSTLY_FRACTIONS = 0.7  # a row of whole numbers stands out if over this share of the cells below are not
_FAR, _FAR_ON_FEW = 2, 20  # a number is far at this many ranges from its column, or more where rows are few
_MOSTLY_FAR = 0.9  # the share of a row's numbers that must be far, since one outlier is only data
_UNLIKELY = 1e-4  # the chance of such a row as a sample, under which it is none
_FEWEST_REPEATS = 3  # how often labels must repeat, on average, for a new one to stand out
_PACKED = 10  # a row stands out if its numbers span this many times less than a sample's
_MOST_COLUMNS = 20  # that are searched, to bound the time


def numbers_are_names(grid: Grid, row: int, below: np.ndarray, numeric: np.ndarray) -> bool | None:
    """Whether a row's numbers are such as 0, 1, 2, years or wavelengths. None means that it is in doubt."""
    columns = np.flatnonzero(grid.has(NUMBER, row) & numeric)
    own, body = grid.values[row, columns], grid.values[np.ix_(below, columns)]
    every = grid.values[row, grid.has(NUMBER, row)]
    if len(own) == 1 < len(every) and (np.diff(every) == 1).all():
        return None  # 0, 1, 2 over labels and one column of numbers
    if len(set(own)) < max(len(own), 2) or not len(body) or np.isinf(own).any():
        return False
    body = np.where(np.isinf(body), np.nan, body)
    steps, long, several = np.diff(own), len(body) >= _LONG_BODY, len(own) > 2
    ordered = abs(np.sign(steps).sum()) == len(steps)
    whole = not (own % 1).any() and not grid.has(POINT | COMMA, (row, columns)).any()
    is_new = not np.allclose(np.diff(body[0]), steps, atol=0)
    even = is_new and np.allclose(steps, steps[0], atol=0)
    has_label = len(every) > len(own) or grid.has(WORDS | ABSENT, row)[numeric].any()  # unlike its column
    counting = is_new and whole and any((np.diff(numbers) == 1).all() for numbers in (own, every))
    counting &= every[0] in (0, several or has_label) or own[0] > _LEAST_CODE
    if len(body) > 2 and np.allclose(np.diff([own[0], *body[:3, 0]], 2), 0) and own[0] != body[0, 0]:
        return None if counting and several else False  # the first of a series, as in 0, 0.1, 0.2
    ordered_alike = (np.diff(body) * steps > 0).all(axis=1)
    stands_out = ordered and len(own) >= _SOME_COLUMNS and ordered_alike.mean() < _RARELY_ORDERED
    fives = stands_out and not (own % 5).any() and np.mean(body % 5 > 0) > 0.5
    rounder = fives or (whole and long and np.mean(body % 1 > 0) > _MOSTLY_FRACTIONS)
    low, high = np.fmin.reduce(body), np.fmax.reduce(body)
    margin = (_FAR if several and (long or has_label) else _FAR_ON_FEW) * (high - low)
    is_outside = np.maximum(low - own, own - high) > margin
    far = (has_label or len(body) > 2) and is_outside.mean() > _MOSTLY_FAR
    years = whole and ordered and _are_years(own).all() and _are_years(body).mean() < 0.5
    if several and (
        years or (far and (ordered or rounder)) or (even and (rounder or len(own) >= _MANY_COLUMNS))
    ):
        return True
    chance = np.prod([(np.sum(body == x) + 1 / len(own)) / (body.size + 1) for x in own[:_MOST_COLUMNS]])
    if counting and (years or has_label or rounder or (every[0] != 1 and chance < _UNLIKELY)):
        return True
    labelled = ~numeric & grid.has(WORDS, below[0]) & (long and (whole or (ordered and several)))
    for column in np.flatnonzero(labelled)[:_MOST_COLUMNS]:
        first, *rest = (re.sub(r"\d+", "0", text) for text in grid.text(np.r_[row, below], column))
        if first not in rest and _FEWEST_REPEATS * len(set(rest)) <= len(rest):
            return None  # its label is unlike those below, which repeat
    in_order = ordered and len(own) >= _MANY_COLUMNS and not ordered_alike.any()
    packed = whole and len(own) >= _SOME_COLUMNS
    packed = packed and np.ptp(own) < min(2 * len(own), np.median(np.ptp(body, axis=1)) / _PACKED)
    return None if counting or years or in_order or packed or far or (rounder and several) else False


def _are_years(values: np.ndarray) -> np.ndarray:
    return (YEARS[0] < values) & (values < YEARS[1])
