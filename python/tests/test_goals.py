"""Metrics, losses, prices and limits, from Python and the command line."""

import json
import pickle
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import pgts

ARMS = ["none", "coupon"]
SHOP = {"metrics": {"revenue": "amount", "cost": "amount", "refund": "rate"}, "goal": "revenue"}


@pytest.fixture(scope="module")
def log():
    """A coupon costs a tenth of an order of 50. It sways the keen by 0.3, and others by 0.03."""
    rng, rows = np.random.default_rng(1), 12_000
    keen, coupon = rng.random((2, rows)) < 0.5
    revenue = 50.0 * (rng.random(rows) < 0.2 + coupon * np.where(keen, 0.3, 0.03))
    columns = {"arm": np.array(ARMS)[coupon * 1], "keen": keen, "revenue": revenue}
    refund = (rng.random(rows) < 0.01 + 0.1 * coupon) * 1
    return pd.DataFrame(columns | {"cost": 0.1 * revenue * coupon, "refund": refund})


@pytest.fixture(scope="module")
def model(log):
    return pgts.train(log, context="keen", seed=1, **SHOP)


def coupon_chance(bandit, keen, **more):
    return bandit.choose(ARMS, {"keen": keen}, **more).probabilities["coupon"]


def test_every_way_to_learn_takes_metrics(log):
    rows, names = log.head(300), list(SHOP["metrics"])
    bandits = [pgts.Bandit(1, **SHOP) for _ in range(5)]
    decisions = [bandits[0].choose([arm]) for arm in rows.arm]
    for decision, (_, row) in zip(decisions, rows[names].iterrows(), strict=True):
        bandits[0].learn(decision, row)
    bandits[1].learn_batch(decisions, rows[names])
    sparse = [{n: v for n, v in row.items() if v} for row in rows[names].to_dict("records")]
    bandits[2].learn_batch(decisions, sparse)
    bandits[3].observe_batch(rows)
    for arm, of in rows.groupby("arm")[names]:
        counts, total = dict((of != 0).sum()), dict(of[["revenue", "cost"]].sum())
        bandits[4].observe(arm, successes=counts, total=total, trials=len(of))
    for bandit in bandits:
        assert bandit.totals().metrics == pytest.approx(dict(rows[names].sum()))
        assert bandit.totals().trials == 300


def test_less_of_a_harmful_metric_wins_a_comparison(model):
    assert model.compare(ARMS, metric="refund").winner == "coupon"
    copy = pickle.loads(pickle.dumps(model))
    copy.configure(goal={"revenue": 1, "refund": -1}, limits={"cost": 5})
    assert [copy.compare(ARMS, metric=name).winner for name in SHOP["metrics"]] == [
        "coupon",
        "none",
        "none",
    ]


@pytest.mark.parametrize("rule", ["prices", "min_share", "max_share"])
def test_a_misspelt_arm_in_a_rule_is_refused(rule):
    with pytest.raises(ValueError, match=f'{rule} has "Coupon ", but the arm on offer is "coupon"'):
        pgts.Bandit().choose(ARMS, **{rule: {"Coupon ": 0.1}})
    assert pgts.Bandit().choose(["a", "A"], **{rule: {"A": 0.1, "sold out": 0.1}}).arm in "aA"


def test_a_trained_model_has_each_metric_and_follows_its_goal_and_prices(log, model):
    costs = model.of_metric("cost").predict(ARMS, {"keen": True})
    assert costs["coupon"].value == pytest.approx(2.5, rel=0.08)
    assert coupon_chance(model, True) > 0.95
    assert coupon_chance(model, True, prices={"coupon": 20}) < 0.05
    copy = pickle.loads(pickle.dumps(model))
    copy.configure(goal={"revenue": 1, "refund": -60})
    assert coupon_chance(copy, True) > 0.95
    assert coupon_chance(copy, False) < 0.05
    assert pgts.train(log, start=copy).totals().metrics["cost"] == pytest.approx(2 * log.cost.sum())


def test_settings_and_limits_come_back_as_given():
    limits = {"cost": pgts.Limit(total=2000, per=timedelta(days=7)), "refund": 0.02}
    bandit = pgts.Bandit(limits=limits, **SHOP)
    assert (bandit.settings.goal, bandit.settings.limits) == ("revenue", limits)
    bandit.learn(bandit.choose(ARMS), {"cost": 3})
    status = bandit.diagnostics().limits["cost"]
    assert (status.spent, status.budget, status.limit) == (3, 2000, limits["cost"])
    assert status.period[1] - status.period[0] == pytest.approx(7 * 86_400)


@pytest.mark.parametrize(
    ("reward", "error", "cause"),
    [
        ({"revenue": 1, "cots": 1}, ValueError, 'no metric "cots"'),
        ({"revenue": float("nan")}, ValueError, "NaN"),
        ({"revenue": "1"}, TypeError, "revenue"),
        ({1: 1}, TypeError, "name"),
        (3, ValueError, "must name its metric"),
    ],
)
def test_a_bad_reward_is_refused_and_changes_nothing(reward, error, cause):
    bandit = pgts.Bandit(**SHOP)
    decision = bandit.choose(ARMS)
    before = bandit.to_bytes()
    with pytest.raises(error, match=cause):
        bandit.learn(decision, reward)
    assert bandit.to_bytes() == before


def test_a_campaign_spends_its_budget_on_those_who_gain_most(model):
    customers = pd.DataFrame({"id": range(4000), "keen": np.arange(4000) % 2 == 0})
    for limit in (0.5, pgts.Limit(total=2000)):
        sent = model.choose_frame(ARMS, customers, "id", limits={"cost": limit}).to_pandas()
        got = (sent.arm == "coupon").groupby(customers.keen).sum()
        assert 2.5 * got[True] + 1.15 * got[False] == pytest.approx(2000, rel=0.12)
        assert got[False] < 40
    with pytest.warns(UserWarning, match="comes closest"):
        model.choose_frame(ARMS, customers, "id", limits={"refund": 0.001})
    with pytest.raises(ValueError, match="no metric"):
        model.choose_frame(ARMS, customers, "id", limits={"cots": 1})


def test_a_log_of_margins_teaches_that_a_promotion_loses(log):
    margins = log.assign(reward=log.revenue - 12 * (log.arm == "coupon"))
    bandit = pgts.train(margins, outcome="amount", seed=1)
    assert bandit.choose(ARMS).probabilities["coupon"] < 0.05
    assert bandit.totals().total == pytest.approx(margins.reward.sum())


def test_the_command_line_trains_on_metrics_from_a_table_and_from_json_lines(log, run, tmp_path):
    log.head(2000).to_csv(tmp_path / "log.csv", index=False)
    flags = ["--metrics=revenue=amount,cost=amount", "--goal=revenue,cost=-1"]
    lines = run("-m", "pgts", "convert", "log.csv", *flags).stdout
    assert {"revenue": 50, "cost": 5} in [json.loads(line)["reward"] for line in lines.splitlines()]
    (tmp_path / "log.jsonl").write_text(lines)
    for source in (["log.csv"], ["log.jsonl", "--format=jsonl"]):
        run("-m", "pgts", "train", *source, *flags, "--limits=cost=0.5", "--model=shop.pgts")
        bandit = pgts.Bandit.load(tmp_path / "shop.pgts")
        assert bandit.settings.goal == {"revenue": 1, "cost": -1}
        assert bandit.totals().metrics["cost"] == pytest.approx(log.cost[:2000].sum())
    with pytest.raises(ValueError, match="name the metrics"):
        pgts.train(tmp_path / "log.jsonl", format="jsonl")
    with pytest.raises(ValueError, match="not known before the choice"):
        pgts.train(log, context="cost", **SHOP)


def test_a_model_from_a_log_that_overspent_starts_at_its_limit(log):
    bandit = pgts.train(log, context="keen", limits={"cost": 0.3}, seed=1, **SHOP)
    spent = (2.5 * coupon_chance(bandit, True) + 1.15 * coupon_chance(bandit, False)) / 2
    assert spent == pytest.approx(0.3, rel=0.2)
