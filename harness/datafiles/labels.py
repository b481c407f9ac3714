"""Tell the header from the samples in a table of labels, where no column of numbers shows it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from harness.datafiles.cells import ABSENT, BLANK, BOOLEAN, TEXT, VALUE, WORDS, Grid
from harness.datafiles.table import Options, category, folded

_NUMERIC_SHARE = 0.9  # of its cells, for a column to show by itself where the data start


def with_labels_as_values(grid: Grid, rows: np.ndarray, options: Options) -> Grid:
    """The grid in which words that recur in their column mark the data, as numbers do, and names do not."""
    sizes = np.count_nonzero(~grid.has(BLANK), axis=1)[rows]
    rows = rows[np.argmax(2 * sizes > np.median(sizes)) :]  # under any titles
    values, words = (grid.has(kind).sum(axis=0) for kind in (VALUE, WORDS))
    numeric, filled = values > _NUMERIC_SHARE * (values + words), ~grid.has(BLANK, rows[0])
    textual = 2 * words > len(rows)
    if (numeric & filled).any() or not textual.any():  # an index has no name, and shows nothing
        return grid
    columns = np.flatnonzero(textual | (filled & (words > 1)))
    texts = pd.DataFrame({at: grid.text(rows, at) for at in columns}, rows, dtype=object)
    kinds, like = grid.kinds.copy(), options.like
    trained = set().union(*like.categories.values()) - set(like.categories) if like else ()
    for at in np.flatnonzero(textual):
        counts = texts[at].value_counts()
        labels = {text for text, count in counts.items() if count > 1 or category(text) in trained} - {""}
        kinds[rows[texts[at].isin(labels)], at] = BOOLEAN
    kinds[np.ix_(_header_rows(grid, texts, options), columns[filled[columns]])] = TEXT
    return replace(grid, kinds=kinds)


def _header_rows(grid: Grid, texts: pd.DataFrame, options: Options) -> np.ndarray:
    """The first row and its repeats if it holds names, and none if it is a sample. A doubt is an error."""
    first, rows = texts.iloc[0], texts.index.to_numpy()
    is_copy = (texts == first).all(axis=1).to_numpy()
    body = texts[~is_copy]
    has_labels = grid.has(WORDS, np.ix_(rows[~is_copy], texts.columns)).any(axis=0)
    has_labels &= (2 * body.nunique() <= len(body)) & ~grid.has(ABSENT, (rows[0], texts.columns))
    is_new = ~(body == first).any()[has_labels]
    is_named = any(folded(x)[:1].isalpha() and folded(x) in map(folded, first) for x in options.target)
    if options.header or (options.header is None and is_named):
        return rows[is_copy] if is_new.any() else rows[:1]
    if options.header is False or options.like or is_new.empty:
        return rows[:0]
    if is_new.all() and is_copy.sum() == 1:
        return rows[:1]
    is_shared = all({*first} <= {*body[at]} for at in body)  # columns a, b and c of the answers a, b and c
    has_index = grid.has(BLANK, (rows[0], 0))
    if is_new.all() or (first.is_unique and (is_new.any() or is_shared or has_index)):
        raise grid.doubted_header(rows[0])
    return rows[:0]
