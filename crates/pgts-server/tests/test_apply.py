"""`pgts apply`, and the query parameters that a dry run must never be confused with."""

import json
import re

import pytest
from harness import KEY, Bandit, command

SHOP = """
[shop]
reward_window = "1h"
floor = 0.05
prior = { arm_constant = 2.0 }
arms = ["a", { id = "b", features = { price = 1_000, tags = ["x"] }, max_share = 0.5 }]

[home]
holdout = 0.1
arms = "arms.json"
"""


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def apply(server, tmp_path):
    (tmp_path / "arms.json").write_text(json.dumps({"arms": [1, {"id": 2, "value": 3}]}))

    def apply(text, *flags, status=0, key=KEY, encoding="utf-8"):
        (file := tmp_path / "shop.toml").write_text(text, encoding=encoding)
        return command("apply", file, "--server", server.url, *flags, key=key, status=status)

    return apply


def changes(server):
    return server.call("GET", "/v1/audit")["changes"]


def names(server):
    return [bandit["name"] for bandit in server.call("GET", "/v1/bandits")["bandits"]]


def test_the_server_comes_to_match_the_file_and_a_dry_run_changes_nothing(server, apply):
    shop, reader = Bandit(server, "shop"), server.call("POST", "/v1/keys", {"role": "read"})["key"]
    before = changes(server)
    shown = apply(SHOP, "--dry-run", key=reader).stdout
    assert "create shop\n  floor: 0.05\n" in shown and "arms added: `1`, `2`" in shown
    assert changes(server) == before
    apply(SHOP)
    assert (shop.get()["settings"]["floor"], shop.get()["settings"]["model"]) == (0.05, "linear")
    assert shop.get("/arms")["arms"][1]["features"] == {"price": 1000, "tags": ["x"]}

    before = changes(server)
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        said = apply(SHOP.replace("\n", "\r\n"), encoding=encoding).stdout
        assert said == "The server matches the file.\n"
    less = '[shop]\narms = ["c", "b"]'
    shown = apply(less, "--dry-run").stdout
    assert "floor: 0.05 -> 0.0" in shown and "home" not in shown
    assert "arms added: `c`\n  arms changed: `b`\n  arms removed: `a`" in shown
    assert changes(server) == before

    apply(less)
    assert shop.get()["settings"] == Bandit(server, "default").get()["settings"]
    assert "order" in apply('[shop]\narms = ["b", "c"]').stdout
    apply("[shop]")
    assert [arm["id"] for arm in shop.get("/arms")["arms"]] == ["b", "c"]


def test_deleting_needs_a_flag(server, apply):
    apply('[shop]\nretention = "90d"\n[old]')
    (shop := Bandit(server, "shop")).decide()
    assert "older than 30d" in apply("[new]\n[shop]", "--dry-run").stdout
    assert "--allow-data-loss" in apply("[new]\n[shop]", "--prune", status=2).stderr
    assert "would delete them all" in apply("# Empty.", "--prune", status=2).stderr
    assert names(server) == ["default", "old", "shop"]
    apply("[shop]", "--allow-data-loss")
    assert shop.get()["settings"]["retention"] == "30d"
    assert "delete old" in apply("[shop]", "--prune", "--dry-run").stdout
    assert names(server) == ["default", "old", "shop"]
    apply("[shop]", "--prune")
    assert names(server) == ["default", "shop"]


def test_metrics_limits_and_events_come_and_go(server, apply):
    whole = """
        [shop]
        metrics = { revenue = "amount", cost = "amount" }
        goal = "revenue"
        limits.cost = { total = 2000, per = "7d", start = 2026-03-02T00:00:00Z }
        sticky = "1d"
        [shop.events."Order Completed"]
        metric = "revenue"
        value = "total"
    """
    assert "line 9" in apply(whole.replace("value =", "valeu ="), status=2).stderr
    apply(whole)
    (shop := Bandit(server, "shop")).observe({"arm": "a", "reward": {"revenue": 3, "cost": 1}})
    assert "matches" in apply(whole).stdout
    less = '[shop]\nmetrics = { revenue = "amount" }'
    assert 'learnt of the metric "cost"' in apply(less, status=2).stdout
    apply(less, "--allow-data-loss")
    assert not any(shop.get()["settings"][name] for name in ("goal", "limits", "sticky", "events"))


def test_a_mistake_is_named_with_its_line_before_anything_changes(server, apply):
    server.bandit().observe({"arm": "a", "reward": 1})
    before = changes(server)
    for mistake, cause in [
        ("flor = 0.1", 'no setting "flor"'),
        ("floor = 7", "floor"),
        ("floor = nan", "not finite"),
        ("floor = ", "string values must be quoted|expected"),
        ("retention = 30", "retention.*with its unit"),
        ("prior.arn = 1", "arn"),
        ('outcome = "amount"', "outcome cannot change"),
        ('arms = ["a", "a"]', "twice"),
        ('arms = [{ id = "a", featurs = {} }]', "arm 1.*featurs"),
        ('arms = [{ id = "a", features = { size = { cm = 3 } } }]', "nested"),
        ('arms = "absent.json"', "cannot read"),
        ('["a b"]', "a bandit's name"),
    ]:
        said = apply(f"[new]\n\n[shop]\nholdout = 0.1\n{mistake}\ndraws = 32", status=2).stderr
        assert re.search(f"shop.toml, line 5: .*({cause})", said), said
    assert "line 1: `floor` must come under" in apply("floor = 0.1", status=2).stderr
    assert "PGTS_API_KEY" in apply("[new]", key="wrong", status=2).stderr
    assert changes(server) == before


def test_every_route_refuses_a_query_parameter_that_it_does_not_know(server):
    bandit, paths = server.bandit(), server.call("GET", "/openapi.json")["paths"]
    before = changes(server)
    for path in (path for path in paths if path.startswith(("/v1/bandits", "/v1/key"))):
        for method in paths[path]:
            route = re.sub(r"\{\w+\}", "shop", path) + "?dry_run=true"
            assert "`dry_run`" in server.call(method.upper(), route, None, 400)
    assert changes(server) == before
    assert "takes `since`" in bandit.get("/export?events=false&snice=1", status=400)
    assert bandit.get("?")["name"] == "shop"
    assert server.request("GET", bandit.path + "?x", headers={})[0] == 401
