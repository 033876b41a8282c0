import signal
import tempfile
from pathlib import Path

import pytest
from browser import new_browser, new_page
from harness import Server
from postgres import Postgres


@pytest.fixture(scope="session")
def postgres():
    # A socket's path must be short, and pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory() as folder:
        cluster = Postgres(Path(folder))
        yield cluster
        cluster.stop()


@pytest.fixture
def short_folder():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite://{tmp_path / 'test.db'}"
    return request.getfixturevalue("postgres").database()


@pytest.fixture
def serve(tmp_path):
    started = []

    def serve(*arguments, **options):
        started.append(Server(tmp_path, *arguments, **options))
        return started[-1]

    yield serve
    for server in started:
        server.stop(signal.SIGKILL)
    for log in sorted(tmp_path.glob("server-*.log")):
        print(text := log.read_text())
        assert "panicked" not in text


@pytest.fixture
def server(serve, database):
    return serve(database)


@pytest.fixture
def bandit(server):
    return server.bandit()


@pytest.fixture(scope="module")
def chromium():
    with new_browser() as browser:
        yield browser


@pytest.fixture
def page(chromium):
    with new_page(chromium) as page:
        yield page
