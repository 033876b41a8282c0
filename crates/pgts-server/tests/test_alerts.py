"""What `/metrics` says of a bandit's results, and the alerts on it."""

import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
import yaml
from harness import lacking, until
from prometheus_client.openmetrics.parser import text_string_to_metric_families

DEPLOY = Path(__file__).resolve().parents[3] / "deploy"
RULES = (DEPLOY / "alerts.yml").read_text()


def samples(server):
    families = text_string_to_metric_families(server.call("GET", "/metrics").decode())
    return [sample for family in families for sample in family.samples]


def scraped(server, name, by, **labels):
    """The values of one metric of the bandit "shop", by one label."""
    wanted = {"bandit": "shop", **labels}.items()
    found = (s for s in samples(server) if s.name == f"pgts_{name}" and wanted <= s.labels.items())
    return {sample.labels[by]: sample.value for sample in found}


def test_promtool_shows_each_alert_firing():
    if not shutil.which("promtool"):
        lacking("promtool is not installed")
    subprocess.run(["promtool", "test", "rules", DEPLOY / "alerts.test.yml"], check=True)
    tests = yaml.safe_load((DEPLOY / "alerts.test.yml").read_text())["tests"]
    fired = [s["labels"] for t in tests for e in t["promql_expr_test"] for s in e["exp_samples"]]
    assert re.findall(r'alertname="(\w+)"', "".join(fired)) == re.findall(r"alert: (\w+)", RULES)


def test_totals_lift_and_limits_are_the_bandit_s_and_feed_every_alert(server):
    metrics = {"revenue": "amount", "cost": "amount"}
    bandit = server.bandit(metrics=metrics, goal="revenue", limits={"cost": 0.25}, holdout=0.5)
    key = server.call("POST", "/v1/keys", {"role": "read", "expires": "3d"})["key"]
    server.request("GET", "/v1/key", headers={"Authorization": f"Bearer {key}"})
    for n in range(80):
        decision = bandit.decide(unit=n, context={"odd": {}})
        bandit.reward(decision, {"revenue": n % 4 - 1, "cost": n % 2})
    bandit.close_windows()
    until(lambda: scraped(server, "learned_reward", "metric") == {"revenue": 40, "cost": 40})
    assert scraped(server, "learned_trials", "bandit") == {"shop": 80}
    assert scraped(server, "limit_use", "metric", bound="at_most") == {"cost": pytest.approx(2)}
    lift = bandit.get("/lift")
    for metric, gain in (("", lift), ("cost", lift["metrics"]["cost"])):
        ends = {end: gain["per_unit"][end] for end in ("value", "low", "high")}
        until(lambda m=metric, e=ends: scraped(server, "lift", "figure", metric=m, per="unit") == e)
    served = samples(server)
    for name, selector in re.findall(r"(pgts_\w+)(\{.*?[\"]\})?", RULES):
        labels = dict(re.findall(r'(\w+)="(.*?)"', selector.replace("at_least", "at_most")))
        assert any(s.name == name and labels.items() <= s.labels.items() for s in served), name


def test_only_the_busiest_arms_get_a_series_whatever_their_ids(serve):
    server = serve()
    bandit = server.bandit(reward_range=[0, 10])
    ids = ['a"b\\c\nd', "é" * 200, *(f"arm{n}" for n in range(30))]
    shown = Counter({id: max(12 - n, 1) for n, id in enumerate(ids)})
    bandit.observe(*({"arm": id, "trials": count, "reward": 3} for id, count in shown.items()))
    expected = {id[:50]: count / shown.total() for id, count in shown.most_common(10)}
    until(lambda: scraped(server, "arm_share", "arm") == pytest.approx(expected))
    until(lambda: scraped(server, "learned_reward", "metric") == {"reward": pytest.approx(96)})
    assert not scraped(server, "lift", "figure")
    server.call("DELETE", bandit.path, status=204)
    assert not scraped(server, "arm_share", "arm")
