"""Metrics, losses, prices and limits, through `evaluate`, `replay` and `inspect`."""

import numpy as np
import pandas as pd
import pytest

import pgts

METRICS = {"revenue": "amount", "cost": "amount"}


def shop(rows, seed):
    """Without a coupon, 20% buy for 10. With one, 30% of regulars and 60% of newcomers do, and each
    sale costs 4. So its profit is -0.2 among regulars and +1.6 among newcomers."""
    rng = np.random.default_rng(seed)
    arm, who = rng.choice(["none", "coupon"], rows), rng.choice(["new", "regular"], rows)
    sold = rng.random(rows) < np.where(arm == "none", 0.2, np.where(who == "new", 0.6, 0.3))
    revenue, cost = 10.0 * sold, 4.0 * sold * (arm == "coupon")
    columns = {"arm": arm, "who": who, "revenue": revenue, "cost": cost, "sold": sold}
    return pd.DataFrame(columns | {"propensity": 0.5, "at": 1.7e9 + 60 * np.arange(rows)})


def near(rate, truth):
    """Within three standard errors."""
    return abs(rate.value - truth) < 0.77 * (rate.high - rate.low) < 0.6


def test_losses_and_prices_can_turn_a_verdict():
    log, coupon = shop(6000, 1), pgts.Always("coupon")
    sales = pgts.evaluate(log, coupon, against=pgts.Always("none"), reward="sold")
    assert sales.verdict == "better" and near(sales.difference, 0.25)
    priced = pgts.evaluate(log, coupon, reward="sold", prices={"coupon": 0.5})
    assert priced.verdict == "worse" and "after prices" in priced.conclusion
    assert near(priced.snips, -0.05) and near(priced.dr, -0.05) and near(priced.logged, 0.075)
    signed = log.assign(reward=log.revenue - 3 * log.cost)
    losses = pgts.evaluate(signed, coupon, outcome="amount")
    assert losses.verdict == "worse" and near(losses.snips, -0.9) and near(losses.dr, -0.9)
    assert (
        "never on offer" in pgts.evaluate(log, coupon, reward="sold", prices={"x": 1}).warnings[0]
    )


def test_a_model_is_judged_by_its_goal_and_shows_each_metric():
    goal = {"revenue": 1, "cost": -1.5}
    model = pgts.train(shop(6000, 1), metrics=METRICS, goal=goal, context="who", seed=1)
    found = pgts.evaluate(shop(6000, 2), model, against=pgts.Always("coupon"))
    # It keeps the coupon from regulars, which saves 0.6 of cost and loses 0.5 of revenue.
    assert found.verdict == "better" and near(found.difference, 0.4)
    assert near(found.metrics["cost"].difference, -0.6)
    assert near(found.metrics["revenue"].difference, -0.5)

    seen = pgts.inspect(model, control="none")
    assert {one.description: one.arm for one in seen.segments}["who = regular"] == "none"
    assert seen.arms["coupon"].metrics["cost"] == pytest.approx(1.8, abs=0.15)


@pytest.mark.parametrize(
    ("limit", "is_kept"), [(1.0, False), (pgts.Limit(total=150, per=3600), True)]
)
def test_a_broken_limit_is_named(limit, is_kept):
    how = {"metrics": METRICS, "goal": "revenue", "limits": {"cost": limit}, "time": "at"}
    found = pgts.evaluate(shop(4000, 1), pgts.Always("coupon"), **how)
    assert found.metrics["cost"].limit == pytest.approx(2.5 if is_kept else 1.0, rel=1e-3)
    assert found.metrics["cost"].keeps_limit is is_kept
    assert ("breaks the limit on `cost`" in found.conclusion) != is_kept


def test_a_replayed_bandit_keeps_a_limit_and_inspect_counts_its_price():
    how = {"metrics": METRICS, "goal": "revenue", "limits": {"cost": 1.2}, "context": "who"}
    (policy,) = pgts.replay(shop(8000, 1), "pg-ts-pool", seed=1, **how).policies
    # Coupons for newcomers alone cost just 1.2, and earn 4.0. For all they would cost 1.8.
    assert near(policy.metrics["cost"].estimate, 1.2) and policy.verdict == "better"
    assert near(policy.metrics["revenue"].estimate, 4.0)

    model = pgts.train(shop(6000, 1), seed=1, **how | {"limits": {"cost": 1.5}})
    found = pgts.inspect(model)
    assert "To keep its limits" in found.conclusion
    assert found.importance["who"].curve["new"]["coupon"].value < 5


def test_a_model_keeps_the_prices_that_it_was_trained_with(tmp_path, run):
    # A coupon sells to 45%, against 20% without.
    pgts.train(shop(6000, 3), reward="sold", prices={"coupon": 0.4}).save(tmp_path / "model")
    model = pgts.Bandit.load(tmp_path / "model")
    assert pgts.inspect(model).arms[0].arm == "none"
    assert pgts.inspect(model, prices={"coupon": 0.1}).arms[0].arm == "coupon"
    pd.DataFrame({"id": range(200)}).to_csv(tmp_path / "people.csv", index=False)
    for flags, usual in ([], "none"), (["--prices=coupon=0.1"], "coupon"):
        sends = run("-m", "pgts", "choose", "people.csv", "--model=model", *flags).stdout
        assert sends.count(f",{usual},") > 180
    with pytest.warns(UserWarning, match="Coupon.* has a price, but is not in the log"):
        pgts.train(shop(100, 3), reward="sold", prices={"Coupon": 0.4})
