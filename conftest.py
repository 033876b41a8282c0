import pytest


@pytest.fixture(autouse=True)
def state_folder(monkeypatch, tmp_path_factory):
    """Where clients keep their spools by default, so that no test writes into the real home."""
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    return folder
