"""Keys with roles, the audit record, and TLS."""

import contextlib
import http.client
import re
import socket
import ssl
import time

import pytest
from harness import KEY, Bandit, certificate, command, until

SHOP = "/v1/bandits/{name}"
PERSONALIZER = ["/rank", "/events/{id}/reward", "/events/{id}/activate"]

# Who may use each route. A route of the OpenAPI document that is not here fails the test.
RULES = {
    "anybody": ["GET /", "GET /healthz"],
    "read decide admin": [
        "GET /openapi.json",
        "GET /v1/key",
        "GET /v1/bandits",
        f"GET {SHOP}",
        f"GET {SHOP}/arms",
    ],
    "read admin": [
        "GET /metrics",
        f"POST {SHOP}/compare",
        f"POST {SHOP}/plan",
        *(f"GET {SHOP}/{route}" for route in ("insight", "lift", "tests", "checkpoints", "events")),
    ],
    "decide admin": [
        f"GET {SHOP}/pool",
        "POST /ofrep/v1/evaluate/flags/{name}",
        *(f"POST /v1/{route}" for route in ("track", "identify", "alias", "batch")),
        *(f"POST {SHOP}/{route}" for route in ("decisions", "batch", "events")),
        *(f"POST {SHOP}/decisions/{{id}}/{route}" for route in ("reward", "activate")),
        *(
            f"POST /personalizer{version}{slots}{route}"
            for version in ("", "/v1.0", "/v1.1-preview.1", "/v1.1-preview.3")
            for slots in (("",) if version == "/v1.0" else ("", "/multislot"))
            for route in PERSONALIZER
        ),
    ],
    "catalog admin": [f"PATCH {SHOP}/arms"],
    "admin": [
        "GET /v1/audit",
        "GET /v1/units/{id}",
        "DELETE /v1/units/{id}",
        *(f"GET {SHOP}/{route}" for route in ("export", "model", "decisions/{id}", "stored")),
        *(f"PUT {SHOP}{route}" for route in ("", "/arms", "/model")),
        *(
            f"POST {SHOP}/{route}"
            for route in ("pause", "resume", "checkpoints", "rollback", "retractions")
        ),
        f"PATCH {SHOP}",
        f"DELETE {SHOP}",
    ],
    "owner": ["POST /v1/keys", "GET /v1/keys", "DELETE /v1/keys/{id}"],
}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def make_key(server, role, **more):
    return server.call("POST", "/v1/keys", {"role": role, **more})


def test_every_route_with_every_kind_of_key(serve):
    server = serve()
    allowed = {route: roles.split() for roles, routes in RULES.items() for route in routes}
    paths = server.call("GET", "/openapi.json")["paths"]
    assert {f"{method.upper()} {path}" for path in paths for method in paths[path]} <= set(allowed)
    callers = [
        (role, limit, make_key(server, role, bandits=limit and [limit])["key"])
        for role in ("read", "decide", "admin")
        for limit in (None, "default", "other")
    ]
    revoked = make_key(server, "admin")
    server.call("DELETE", f"/v1/keys/{revoked['id']}", status=204)

    for route, roles in allowed.items():
        method, path = re.sub(r"\{\w+\}", "default", route).split()
        path += "?bandit=default" * path.endswith("audit")
        is_of_default = ("default" in path and "units" not in path) or "personalizer" in path
        for headers in ({}, bearer(revoked["key"])):
            expected = 200 if roles == ["anybody"] else 401
            assert server.request(method, path, headers=headers)[0] == expected, route
        for role, limit, key in callers:
            may = role in roles and not (is_of_default and limit == "other")
            may |= roles == ["anybody"] or (roles == ["owner"] and (role, limit) == ("admin", None))
            status, _ = server.request(method, path, headers=bearer(key))
            assert status in ((200, 204, 400, 404, 409) if may else (403,)), (route, role, limit)


def test_a_limited_key_sees_nothing_of_other_bandits(serve):
    server = serve()
    server.bandit("secret")
    headers = bearer(make_key(server, "admin", bandits=["default"])["key"])
    for path in ("/v1/bandits", "/metrics"):
        text = str(server.request("GET", path, headers=headers)[1])
        assert "default" in text and "secret" not in text
    for path in ("/v1/audit", "/v1/bandits/%73ecret"):
        assert server.request("GET", path, headers=headers)[0] == 403


def test_changes_are_recorded_with_their_key_which_is_never_stored(serve, tmp_path):
    server = serve()
    made = make_key(server, "admin", label="deploys")
    server.key = made["key"]
    bandit = server.bandit()
    bandit.put(floor=0.1)
    bandit.put(floor=7, status=400)
    bandit.post("/pause")
    bandit.export()
    bandit.get("/model")
    server.call("DELETE", bandit.path, status=204)
    changes = server.call("GET", "/v1/audit")["changes"][::-1]
    actions = ["create", "settings", "pause", "export", "download", "delete"]
    assert [(change["action"], change["key"]) for change in changes] == [
        ("make_key", "admin"),
        *((action, made["id"]) for action in actions),
    ]
    assert changes[2]["detail"] == {"floor": 0.1}
    page = server.call("GET", f"/v1/audit?until={changes[3]['time']}&limit=2")["changes"]
    assert page == [changes[2], changes[1]]
    assert [key["label"] for key in server.call("GET", "/v1/keys")["keys"]] == ["deploys"]
    server.stop()
    assert not any(made["key"][5:].encode() in file.read_bytes() for file in tmp_path.iterdir())


def test_a_key_is_made_and_revoked_on_every_replica(serve, postgres):
    database = postgres.database()
    one, other = serve(database), serve(database)
    made = make_key(one, "read")

    def status():
        return other.request("GET", "/v1/bandits", headers=bearer(made["key"]))[0]

    assert status() == 200
    one.call("DELETE", f"/v1/keys/{made['id']}", status=204)
    until(lambda: status() == 401)


def test_a_key_expires_and_shows_its_last_use(server):
    start = time.time()
    used = make_key(server, "read", expires="90d")
    brief = make_key(server, "read", expires="1s")
    make_key(server, "read", expires="2099-01-01T00:00:00Z")
    own = server.request("GET", "/v1/key", headers=bearer(used["key"]))[1]
    assert start <= own["expires"] - 90 * 86400 <= time.time()
    until(lambda: server.request("GET", "/v1/key", headers=bearer(brief["key"]))[0] == 401)
    server.call("GET", "/v1/keys")
    server.stop()
    server.start()
    refusal = server.request("GET", "/v1/key", headers=bearer(brief["key"]))[1]
    assert "expired at 2" in refusal["error"]["message"]
    first, _, idle = server.call("GET", "/v1/keys")["keys"]
    assert start <= first["last_used"] <= time.time()
    assert (idle["expires"], idle["last_used"]) == (4070908800, None)
    for wrong in (3600, "90", "soon", "2099-01-01", start * 1000, "-1d"):
        assert "expires" in server.call("POST", "/v1/keys", {"role": "read", "expires": wrong}, 400)


def test_a_certificate_is_renewed_without_a_restart(serve, tmp_path):
    old, new = certificate(tmp_path / "old"), certificate(tmp_path / "new")
    server = serve(flags=[f"--tls-cert={old.chain}", f"--tls-key={old.key}"])
    assert server.url.startswith("https://")

    def answers(trusted):
        context = ssl.create_default_context(cafile=trusted.authority)
        link = http.client.HTTPSConnection("localhost", server.port, context=context)
        with contextlib.closing(link), contextlib.suppress(ssl.SSLCertVerificationError):
            link.request("GET", "/v1/bandits", headers=bearer(KEY))
            return link.getresponse().status == 200
        return False

    assert answers(old) and not answers(new)
    with pytest.raises((OSError, http.client.HTTPException)):
        Bandit(server, "default").get()
    old.chain.write_bytes(new.chain.read_bytes())
    until(lambda: any("does not go with" in line.get("cause", "") for line in server.lines()))
    assert answers(old)
    old.key.write_bytes(new.key.read_bytes())
    until(lambda: answers(new))

    flags = ["--listen=127.0.0.1:0", f"--database=sqlite://{tmp_path}/other.db"]
    said = command("serve", *flags, f"--tls-cert={new.key}", f"--tls-key={new.key}", status=2)
    assert "holds no certificate" in said.stderr


def test_silent_connections_and_stalled_uploads_are_closed(serve):
    server = serve(open_files=128)
    with contextlib.ExitStack() as stack:

        def connect(text=""):
            link = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 60))
            link.sendall(text.encode())
            return link

        head = f"PUT /v1/bandits/x/model HTTP/1.1\r\nAuthorization: Bearer {KEY}\r\n"
        stalled, unfinished = connect(head + "Content-Length: 9\r\n\r\n1"), connect(head)
        silent = [connect() for _ in range(140)]
        assert server.call("GET", "/healthz") == {"status": "ok"}
        assert b" 408 " in stalled.recv(99)
        assert all(link.recv(1) == b"" for link in (unfinished, *silent))
