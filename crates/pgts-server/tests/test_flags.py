"""The whole loop through Segment's own libraries and OpenFeature's own providers."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import lacking
from openfeature import api
from openfeature.contrib.provider.ofrep import OFREPProvider
from openfeature.evaluation_context import EvaluationContext
from segment.analytics import Client

FLAG = "/ofrep/v1/evaluate/flags/shop"
BANNERS = {id: {"title": id.title(), "sizes": [1, 2.5]} for id in ("plain", "bold", "loud")}


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(scope="module")
def node_project(tmp_path_factory):
    if not shutil.which("npm"):
        lacking("Node is not installed")
    folder = tmp_path_factory.mktemp("node")
    shutil.copytree(Path(__file__).parent / "node", folder, dirs_exist_ok=True)
    subprocess.run(["npm", "ci", "--silent", "--ignore-scripts"], cwd=folder, check=True)
    return folder


def python_loop(key, deciding, tracking):
    headers = {"Authorization": f"Bearer {key}"}
    api.set_provider(OFREPProvider(deciding, headers_factory=lambda: headers, timeout=60))
    flags, seen = api.get_client(), []
    analytics = Client(key, host=tracking, gzip=True, upload_interval=0.02)

    def banner(unit, flag="shop"):
        return flags.get_object_details(flag, {}, EvaluationContext(unit, {"device": "ios"}))

    for n in range(10):
        first = banner(f"cookie-{n}")
        analytics.alias(f"cookie-{n}", f"user-{n}")
        analytics.flush()
        again = banner(f"user-{n}")
        analytics.track(f"user-{n}", "Product Viewed")
        analytics.track(f"user-{n}", "Order Completed", {"revenue": n})
        seen += [[n, d.flag_metadata["decision"], d.variant, d.value] for d in (first, again)]
    analytics.shutdown()
    errors = [details.error_code.value for details in (banner("u", "absent"), banner(None))]
    api.shutdown()
    return {"seen": seen, "errors": errors}


def test_the_loop_needs_no_pgts_library(serve, database, node_project):
    one = serve(database)
    other = serve(database) if "postgres" in database else one
    events = {"Order Completed": {"value": "revenue"}}
    bandit = one.bandit(sticky="1d", outcome="amount", events=events)
    arms = [{"id": id, "payload": payload} for id, payload in BANNERS.items()]
    one.call("PUT", bandit.path + "/arms", {"arms": arms})
    key = one.call("POST", "/v1/keys", {"role": "decide"})["key"]
    arguments = key, one.url, other.url
    node = subprocess.check_output(["node", "loop.mjs", *arguments], cwd=node_project, timeout=120)
    expected = {}
    for run in (json.loads(node), python_loop(*arguments)):
        assert run["errors"] == ["FLAG_NOT_FOUND", "TARGETING_KEY_MISSING"]
        assert run["seen"][::2] == run["seen"][1::2]
        assert all(value == BANNERS[variant] for *_, variant, value in run["seen"])
        expected |= {id: (variant, revenue) for revenue, id, variant, _ in run["seen"]}
    assert bandit.close_windows() == (20, 18)
    lines = bandit.export()
    assert {line["id"]: (line["arm"], line["reward"]) for line in lines} == expected
    assert {json.dumps(line["context"]) for line in lines} == {
        '{"device": "ios"}',
        '{"device": "web"}',
    }


def test_a_flags_value_is_the_arms_payload_or_else_its_id(serve):
    server = serve()
    bandit = server.bandit(sticky="1h")
    context = {"context": {"targetingKey": "u", "nested": {"a": 1}}}
    assert "no catalog" in server.call("POST", FLAG, context, status=400)
    for payload, value in ((None, "a"), (False, False), (0.5, 0.5), ({"b": [None]}, {"b": [None]})):
        server.call("PUT", bandit.path + "/arms", {"arms": [{"id": "a", "payload": payload}]})
        flag = server.call("POST", FLAG, context)
        assert (flag["value"], flag["variant"], flag["reason"]) == (value, "a", "SPLIT")
        assert bandit.decide(["a"]).get("payload") == payload
    assert bandit.get("/arms")["arms"][0]["payload"] == payload
    assert bandit.decide([{"id": "a", "payload": "own"}])["payload"] == "own"
    assert "payload" in bandit.decide([{"id": "a", "payload": "x" * 70_000}], status=400)
    for body, code in (
        (b"{", "PARSE_ERROR"),
        ({"context": {"targetingKey": ["u"]}}, "INVALID_CONTEXT"),
        ({"context": {"targetingKey": "u" * 300}}, "INVALID_CONTEXT"),
    ):
        status, answer = server.request("POST", FLAG, body)
        assert (status, answer["key"], answer["errorCode"]) == (400, "shop", code)
