"""A client behind gateways, firewalls, proxies and TLS."""

import itertools
import shutil
import subprocess
import time
from collections import Counter

import numpy as np
import pytest
from gateway import RESET, Gateway
from serving import KEY, Server, until

import pgts

ARMS = ["a", "b", "c"]


@pytest.fixture
def gateway(server):
    with Gateway(server.port) as started:
        yield started


def embedded(seed, count, length):
    rng = np.random.default_rng(seed)
    return pgts.Catalog({f"item{n}": {"taste": rng.normal(size=length)} for n in range(count)})


@pytest.mark.parametrize("answer", [(403, b"blocked"), (406, b""), RESET])
def test_a_firewall_costs_only_the_event_that_it_blocks(server, gateway, caplog, answer):
    gateway.rule = lambda request: answer if b"DROP TABLE" in request.body else None
    with pgts.Client(gateway.url, "shop", key=KEY) as client:
        searches = [f"shoe {n}" if n != 17 else "DROP TABLE" for n in range(50)]
        decisions = [client.choose(ARMS, {"search": search}) for search in searches]
        client.reward(decisions[-1].id, 1)
        with pytest.warns(UserWarning, match="^1 events were refused"):
            client.flush()
        assert (client.status().sent, client.status().queued) == (50, 0)
        until(lambda: "1 events were refused" in caplog.text)
    log = server.close_windows()
    assert set(log) == {decision.id for decision in decisions} - {decisions[17].id}
    assert log[decisions[-1].id]["reward"] == 1


def test_a_firewall_that_blocks_every_batch_loses_none(server, gateway, caplog):
    with pgts.Client(gateway.url, "shop", key=KEY) as client:
        gateway.rule = lambda request: (403, b"blocked") if request.method == "POST" else None
        client.reward(client.choose(ARMS).id, 1)
        with pytest.raises(PermissionError, match="gateway"):
            client.flush()
        until(lambda: "events wait in the queue: the server answered 403" in caplog.text)
        gateway.rule = lambda _: None
        until(lambda: client.status().sent == 2)
    server.close_windows()
    assert server.learnt() == (1, 1)


@pytest.mark.parametrize("period", [2, 3, 4])
def test_a_gateway_that_mostly_fails_loses_nothing(gateway, period):
    posts = itertools.count(1)
    gateway.rule = lambda r: (502, b"") if r.method == "POST" and next(posts) % period else None
    with pgts.Client(gateway.url, "shop", key=KEY) as client:
        client.choose(ARMS)
        client.flush()
        assert (client.status().sent, client.status().refused) == (1, 0)


def test_parts_of_a_batch_share_their_arms(server, gateway):
    gateway.rule = lambda request: (413, b"") if len(request.body) > 60_000 else None
    first, second, too_large = (
        embedded(*shape) for shape in [(1, 10, 200), (2, 10, 200), (3, 20, 200)]
    )
    with pgts.Client(gateway.url, "shop", key=KEY) as client:
        decisions = [client.choose(arms) for arms in [first] * 20 + [second] * 20]
        for _ in range(100):
            client.choose(too_large)
        with pytest.warns(UserWarning, match="^100 events were refused.*413"):
            client.flush()
    # One copy of the arms for each decision would be 10 MB.
    assert sum(len(request.body) for request in gateway.seen) < 3e6
    log = server.close_windows()
    assert [log[decision.id]["arm"] for decision in decisions] == [d.arm for d in decisions]


def test_large_arms_are_stored_and_sent_once(server, gateway):
    arms = embedded(1, 150, 1536)
    with pgts.Client(gateway.url, "shop", key=KEY, timeout=60) as client:
        for _ in range(20):
            client.choose(arms)
        client.flush()
    assert server.call("GET")["decisions"] == 20
    assert 4 << 20 < sum(len(request.body) for request in gateway.seen) < 20 << 20


@pytest.mark.parametrize(
    "body", [b"404 page not found", b'{"error": {"code": 404, "message": ""}}']
)
def test_a_gateway_s_404_is_an_outage(gateway, caplog, body):
    gateway.rule = lambda _: (404, body)
    with pgts.Client(gateway.url, "shop", key=KEY) as client:
        assert client.choose(ARMS).propensity == 1
        with pytest.raises(TimeoutError):
            client.flush(0.2)
        until(lambda: "serving only the baseline" in caplog.text)
        gateway.rule = lambda _: None
        client.flush()
        assert client.status().sent == 1


def test_retry_after_holds_back_polls_batches_and_flushes(gateway):
    with pgts.Client(gateway.url, "shop", key=KEY, poll=0.01, spool=False) as client:
        refused = Counter()
        answer = 429, b"", ("Retry-After", "600")
        gateway.rule = lambda request: refused.update([request.method]) or answer
        client.choose(ARMS)
        until(lambda: len(refused) == 2)
        for _ in range(3):
            with pytest.raises(TimeoutError, match="429"):
                client.flush(0.2)
        with pytest.warns(UserWarning, match="1 events were not sent"):
            client.close()
    assert refused == {"GET": 1, "POST": 1}


def test_failing_polls_back_off(gateway):
    gateway.rule = lambda _: (502, b"")
    with pgts.Client(gateway.url, "shop", key=KEY, poll=0.01):
        start = time.monotonic()
        until(lambda: len(gateway.seen) > 7)
    # The pauses are at least 10, 20, 40 ... 640 ms, where a steady poll would take 70 ms.
    assert time.monotonic() - start > 1


def test_a_redirect_is_an_error_at_the_start(gateway):
    gateway.rule = lambda _: (301, b"", ("Location", "https://elsewhere.invalid/"))
    with pytest.raises(ValueError, match=r"301.*elsewhere"):
        pgts.Client(gateway.url, "shop", key=KEY)


@pytest.mark.parametrize(
    "damage",
    [
        lambda header, blocks: blocks + b"\0",
        lambda header, blocks: blocks[:-1],
        lambda header, blocks: header.update(holdout=7) or blocks,
        lambda header, blocks: header.update(time=1e300) or blocks,
        lambda header, blocks: header.update(blocks=[]) or b"",
        lambda header, blocks: header.update(blocks=header["blocks"] * 2) or blocks * 2,
    ],
)
def test_a_damaged_pool_leaves_the_last_one_in_use(server, gateway, damage):
    with pgts.Client(gateway.url, "shop", key=KEY, poll=600) as client:
        version = client.status().model_version
        gateway.alter_pools(damage)
        server.call("PUT", "", {"floor": 0.1})
        with pytest.raises(ConnectionError, match="damaged"):
            client.sync()
        assert client.choose(ARMS).model_version == version


@pytest.mark.parametrize(
    ("variables", "is_proxied"),
    [
        ({"http_proxy": "{}"}, True),
        ({"ALL_PROXY": "{}", "no_proxy": "localhost"}, True),
        ({"HTTPS_PROXY": "{}", "HTTP_PROXY": "{}"}, False),
        ({"http_proxy": "{}", "no_proxy": "localhost, 127.0.0.1"}, False),
        ({"http_proxy": "{}", "NO_PROXY": "127.0.0.0/8"}, False),
    ],
)
def test_proxies_are_those_of_curl(server, gateway, monkeypatch, variables, is_proxied):
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(gateway.url))
    if shutil.which("curl"):
        subprocess.run(["curl", "-sf", f"{server.url}/healthz"], check=True, capture_output=True)
        assert bool(gateway.seen) == is_proxied
        gateway.seen.clear()
    with pgts.Client(server.url, "shop", key=KEY) as client:
        client.choose(ARMS)
        client.flush()
    assert {request.method for request in gateway.seen} == (
        {"GET", "POST"} if is_proxied else set()
    )


def test_a_proxy_that_cannot_work_is_an_error_at_the_start(server, gateway, monkeypatch):
    gateway.rule = lambda _: (407, b"")
    monkeypatch.setenv("all_proxy", gateway.url.replace("//", "//me:secret@"))
    with pytest.raises(PermissionError, match="407"):
        pgts.Client(server.url, "shop", key=KEY)
    assert gateway.seen[0].headers["Proxy-Authorization"] == "Basic bWU6c2VjcmV0"
    with pytest.raises(ConnectionError, match="407") as refusal:
        pgts.Client(server.url.replace("http", "https"), "shop", key=KEY)
    assert "secret" not in str(refusal.value)
    monkeypatch.setenv("all_proxy", "gopher://127.0.0.1")
    with pytest.raises(ValueError, match="all_proxy"):
        pgts.Client(server.url, "shop", key=KEY)


@pytest.mark.parametrize("is_authority", ["TRUE", "FALSE"])
def test_tls_trusts_only_the_certificates_that_it_is_told_to(tmp_path, lacking, is_authority):
    if shutil.which("openssl") is None:
        lacking("openssl is not installed")
    for name in ("ours", "other"):
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
            f" -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:{is_authority}"
            f" -keyout {name}.key -out {name}.pem"
        )
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    server = Server(tmp_path, ["--tls-cert=ours.pem", "--tls-key=ours.key"])
    try:
        url = f"https://127.0.0.1:{server.port}"
        with pgts.Client(url, "default", key=KEY, ca_file=tmp_path / "ours.pem") as client:
            assert client.choose(ARMS).propensity < 1
            client.flush()
        for address, trusted in [(url, "other"), (url.replace("127.0.0.1", "localhost"), "ours")]:
            with pytest.raises(ConnectionError, match="certificate"):
                pgts.Client(address, "default", key=KEY, ca_file=tmp_path / f"{trusted}.pem")
    finally:
        server.kill()


def test_https_to_a_plain_server_is_an_error(server):
    with pytest.raises(ConnectionError, match="does not speak TLS"):
        pgts.Client(server.url.replace("http", "https"), "shop", key=KEY)
