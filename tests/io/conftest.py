import pytest

from knntools import read_table


@pytest.fixture
def read(tmp_path):
    """`read_table`, on a file that holds the given text or bytes."""

    def read(content, *args, **options):
        (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / "t.csv", *args, **options)

    return read
