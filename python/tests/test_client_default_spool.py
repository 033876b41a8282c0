"""The spool of a client that was given none."""

import os
import signal
import stat

import pytest
from gateway import Gateway
from serving import KEY, until

import pgts


def batches(folder):
    return list(folder.rglob("*.batch"))


def leave_a_decision(server, **options):
    with pgts.Client(server.url, "shop", key=KEY, **options) as client:
        client.choose(["a", "b"])


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("client.close()", 0),
        ("pass", 0),
        ("raise KeyError", 1),
        ("os._exit(3)", 3),
        ("while client.status().spooled < 200: time.sleep(0.02)\nos.kill(os.getpid(), 9)", -9),
    ],
)
def test_a_queue_outlives_a_process_that_ends_in_an_outage(server, run, ending, status):
    server.kill()
    script = (
        f"import os, time, pgts\nclient = pgts.Client({server.url!r}, 'shop', key={KEY!r})\n"
        f"for n in range(100): client.reward(client.choose(['a', 'b']).id, n % 2)\n{ending}"
    )
    said = run("-c", script, status=status).stderr
    assert status == -signal.SIGKILL or "200 events wait in" in said
    server.start()
    with pgts.Client(server.url, "shop", key=KEY) as client:
        client.flush()
    server.close_windows()
    assert server.learnt() == (100, 50)


def test_a_running_client_sends_what_another_left_and_one_of_another_address_does_not(server):
    with pgts.Client(server.url, "shop", key=KEY) as running:
        server.kill()
        leave_a_decision(server)
        server.start()
        with Gateway(server.port) as gateway, pgts.Client(gateway.url, "shop", key=KEY) as other:
            other.flush()
            assert other.status().sent == 0
        until(lambda: running.status().sent == 1)
    assert server.call("GET")["decisions"] == 1


def test_it_takes_the_first_folder_that_is_safe(server, tmp_path, monkeypatch, caplog):
    state, home, temporary, planted = (tmp_path / name for name in ("state", "home", "tmp", "x"))
    for variable, folder in (("XDG_STATE_HOME", state), ("HOME", home), ("TMPDIR", temporary)):
        monkeypatch.setenv(variable, str(folder))
    last = temporary / f"pgts-spool-{os.geteuid()}"
    for folder in (home, last, planted):
        folder.mkdir(parents=True)
    last.chmod(0o777)
    server.kill()
    for folder in (state / "pgts/spool", home / ".local/state/pgts/spool", last):
        leave_a_decision(server)
        assert (len(batches(folder)), stat.S_IMODE(folder.stat().st_mode)) == (1, 0o700)
        folder.rename(folder.with_name("moved"))
        folder.symlink_to(planted)
    with pytest.warns(UserWarning, match="1 events were not sent"):
        leave_a_decision(server)
    assert "no folder for a spool" in caplog.text and not any(planted.iterdir())


def test_it_uses_no_folder_of_another_user(server, tmp_path, state_folder, monkeypatch, lacking):
    if os.geteuid() != 0:
        lacking("only root can make a folder for another user")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    theirs = [tmp_path / "home", state_folder / "pgts/spool"]
    for folder in theirs:
        folder.mkdir(parents=True)
        os.chown(folder, 65534, 65534)
    server.kill()
    leave_a_decision(server)
    assert not any(any(folder.iterdir()) for folder in theirs)
    assert len(batches(tmp_path / "pgts-spool-0")) == 1


def test_with_no_spool_nothing_is_written(server, state_folder):
    server.kill()
    with pytest.warns(UserWarning, match="1 events were not sent"):
        leave_a_decision(server, spool=False)
    assert not any(state_folder.iterdir())
