import pandas as pd

from harness.reports import formats


def test_every_block_of_a_wide_table_names_its_rows():
    names = {"problem": ["digits"] * 2, "rule": ["oja", "sanger"]}
    frame = pd.DataFrame(names | {f"figure {k}": [1.5, 2.5] for k in range(12)})
    blocks = formats.layout(frame, 50, len)[1]
    assert len(blocks) > 1
    assert all(block[:2] == [0, 1] for block in blocks)
    assert sorted(column for block in blocks for column in block[2:]) == list(range(2, 14))
