import pytest

from harness.datafiles import read


@pytest.fixture
def read_text(tmp_path):
    """Save some text, and read it as a data file."""

    def saved_and_read(text, target=None, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return read(path, target, **options)

    return saved_and_read
