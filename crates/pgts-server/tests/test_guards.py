"""Keys, limits and bad input."""

import contextlib
import json
import re

import pytest
from harness import ARMS, KEY, command, until


@pytest.fixture
def server(serve):
    return serve()


def test_every_route_but_two_refuses_a_wrong_key(server):
    paths = server.call("GET", "/openapi.json")["paths"]
    routes = [(method.upper(), path) for path, item in paths.items() for method in item]
    routes += [(method, path.replace("/v1.0", "")) for method, path in routes if "/v1.0" in path]
    routes += [("GET", "/"), ("GET", "/openapi.json"), ("GET", "/nothing")]
    assert len(routes) >= 28
    wrong = [{}, {"Authorization": KEY}, {"Ocp-Apim-Subscription-Key": KEY + "x"}]
    wrong += [{"Authorization": f"Bearer {key}"} for key in ("", KEY[:-1], KEY.upper(), "é")]
    for method, path in routes:
        for headers in wrong:
            status, _ = server.request(method, re.sub(r"\{\w+\}", "default", path), headers=headers)
            assert status == (200 if path in ("/", "/healthz") else 401), (method, path, headers)
    assert KEY not in server.log.read_text()


def test_without_a_key_other_sites_pages_are_refused(serve):
    server = serve(key=None)
    for headers, status in (
        ({}, 200),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "[::1]"}, 200),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "other.example"}, 403),
    ):
        assert server.request("POST", "/v1/bandits/default/resume", headers=headers)[0] == status


def test_a_start_that_cannot_work_says_why(server, tmp_path):
    (tmp_path / "notes.txt").write_text("These are not tables.\n" * 100)
    for listen, database, cause in (
        ("0.0.0.0:0", f"sqlite://{tmp_path}/new.db", "PGTS_API_KEY"),
        ("8080", f"sqlite://{tmp_path}/new.db", "a host and a port"),
        (f"127.0.0.1:{server.port}", f"sqlite://{tmp_path}/new.db", "cannot listen"),
        ("localhost:0", f"sqlite://{tmp_path}/pgts.db", "another server"),
        ("localhost:0", f"sqlite://{tmp_path}/notes.txt", "not a database"),
        ("localhost:0", f"sqlite://{tmp_path}/no/new.db", "cannot open"),
        ("localhost:0", "new.db", "sqlite://FILE"),
        ("localhost:0", f"postgres://me:secret@/x?host={tmp_path}", "error connecting"),
    ):
        said = command("serve", "--listen", listen, "--database", database, status=2).stderr
        assert cause in said and "secret" not in said
    assert not (tmp_path / "new.db").exists()


def test_bad_decisions_name_their_cause_and_store_nothing(bandit, server):
    nested = b'{"arms": [{"id": "a"}], "context": {"x": ' + b"[" * 99_999
    for body, cause in (
        (b"", "missing field `arms`"),
        (b"[]", "JSON object"),
        (b'{"arms": [\n{"id": "a"},]}', "line 2"),
        (b'{"arms": [{"id": "a"}]} x', "trailing"),
        (b'{"arms": [{"id": "\xff"}]}', "unicode"),
        (b'{"arms": [{"id": "a"}], "context": {"x": NaN}}', "context.x"),
        (nested, "context.x"),
        ({"arms": []}, "no arms"),
        ({"arms": [1.5]}, "an arm such as"),
        ({"arms": [{"id": 5.5}]}, "arms[0].id"),
        ({"arms": [{"id": "a", "feature": {}}]}, "unknown field `feature`"),
        ({"arms": ARMS + ARMS}, "twice"),
        ({"arms": [{"id": "a", "value": -1}]}, "value"),
        ({"arms": ARMS, "k": 0}, "k is 0"),
        ({"arms": ARMS, "k": 2**63}, "at most 100 slots"),
        ({"arms": ARMS, "id": ""}, "1 to 256"),
        ({"arms": ARMS, "context": {f"x{n}": 1 for n in range(513)}}, "limit of 512"),
        ({"arms": [{"id": str(n)} for n in range(10_001)]}, "limit of 10000"),
    ):
        assert cause in server.call("POST", bandit.path + "/decisions", body, status=400)
    assert bandit.get()["decisions"] == 0
    assert "4 MiB" in server.call(
        "POST", bandit.path + "/decisions", b" " * (4 << 20) + b"{}", status=413
    )
    server.call("GET", bandit.path + "/decisions", status=405)
    assert "PUT /v1/bandits/other" in server.call("POST", "/v1/bandits/other/decisions", status=404)


def test_bodies_as_people_send_them_are_taken(bandit, server):
    plain = json.dumps(
        {"arms": [{"id": "a", "features": None}], "context": None, "id": None}, indent=2
    )
    for body in (plain.encode("utf-8-sig"), ("\r\n" + plain.replace("\n", "\r\n")).encode()):
        assert server.call("POST", bandit.path + "/decisions", body)["arm"] == "a"
    assert "UTF-8" in server.call(
        "POST", bandit.path + "/decisions", plain.encode("utf-16"), status=400
    )
    assert len(bandit.decide([{"id": str(n)} for n in range(10_000)])["probabilities"]) == 10_000


def test_the_number_of_bandits_is_limited(server):
    for number in range(255):
        server.bandit(f"b{number}")
    assert "256" in server.call("PUT", "/v1/bandits/more", status=409)
    assert "letters" in server.call("PUT", "/v1/bandits/a%20b", status=400)


def test_overload_gets_429_while_health_and_metrics_answer(serve):
    server = serve(flags=["--max-in-flight=2"])
    with contextlib.ExitStack() as stack:
        for _ in range(2):
            stalled = stack.enter_context(contextlib.closing(server.connect()))
            headers = {
                "Authorization": f"Bearer {KEY}",
                "Content-Length": "9",
                "Expect": "100-continue",
            }
            stalled.request("POST", "/v1/bandits/default/decisions", headers=headers)
            assert b"100 Continue" in stalled.sock.recv(99)
        server.call("GET", "/v1/bandits/default", status=429)
        server.call("GET", "/healthz")
        assert b'status="429"' in server.call("GET", "/metrics")
    until(lambda: server.request("GET", "/v1/bandits/default")[0] == 200)
