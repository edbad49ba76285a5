import os
from contextlib import contextmanager

import pytest

from stirwave.ingest.state import BaselineStore
from stirwave.storage.datasets import open_dataset
from stirwave.storage.log_arrays import read_log
from stirwave.storage.takes import open_take
from stirwave.storage.widar import scan_tree

NOBODY = 65534


@contextmanager
def closed(folder):
    user = os.geteuid()
    folder.chmod(0)
    os.seteuid(user or NOBODY)  # root may look anywhere
    try:
        yield
    finally:
        os.seteuid(user)
        folder.chmod(0o700)


@pytest.mark.parametrize(
    "read", [open_take, open_dataset, read_log, lambda path: scan_tree(path, ".mat")]
)
def test_a_path_in_a_closed_folder_is_not_called_missing(tmp_path, read):
    with closed(tmp_path), pytest.raises(PermissionError):
        read(tmp_path / "take")


def test_the_daemon_says_that_it_may_not_read_its_baseline(tmp_path):
    class Problems(list):
        def report(self, _, text):
            self.append(text)

    problems = Problems()
    store = BaselineStore(tmp_path, problems)
    with closed(tmp_path):
        assert store.load() is None
    store.close()
    assert "Permission denied" in problems[0]
