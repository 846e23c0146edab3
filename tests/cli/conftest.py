import shlex

import pytest

from knntools.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in this process, in an empty folder, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        try:
            found = main(shlex.split(line))
        except SystemExit as stop:  # as argparse ends
            found = stop.code
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run
