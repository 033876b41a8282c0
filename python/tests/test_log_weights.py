"""`train` on logs whose policy knew more than the context, or whose visitors come back."""

import numpy as np
import pandas as pd
import pytest

import pgts


def targeted(seed, rows=20_000):
    """The keen mostly got `b`, which is worse for everybody: 10.5% against 12.5% in all."""
    rng = np.random.default_rng(seed)
    keen = rng.random(rows) < 0.5
    chance = np.where(keen, 0.9, 0.1)
    is_b = rng.random(rows) < chance
    reward = rng.random(rows) < np.where(keen, 0.2, 0.05) - 0.02 * is_b
    columns = {"arm": np.where(is_b, "b", "a"), "propensity": np.where(is_b, chance, 1 - chance)}
    return pd.DataFrame(columns | {"reward": reward, "keen": keen})


def width(estimate):
    return estimate.high - estimate.low


def test_propensities_undo_a_policy_that_knew_who_is_keen():
    found = [pgts.train(targeted(seed), seed=seed).predict(["a", "b"]) for seed in range(12)]
    for arm, truth in {"a": 0.125, "b": 0.105}.items():
        rates = np.array([one[arm].rate for one in found])
        assert abs(rates.mean() - truth) < 3.5 * rates.std(ddof=1) / np.sqrt(len(rates)) < 0.01
    blind = pgts.train(targeted(0).drop(columns="propensity"), seed=0).predict(["a", "b"])
    assert blind["b"].low > blind["a"].high


def test_a_policy_that_the_context_explains_costs_no_precision():
    log = targeted(1)
    told, untold = (
        pgts.train(rows, seed=1, context=["keen"]).predict(["a", "b"], {"keen": True})
        for rows in (log, log.drop(columns="propensity"))
    )
    assert told == untold


def loyal(seed, column):
    """Each of 300 visitors has one arm and a rate of their own. The arms are equal."""
    rng = np.random.default_rng(seed)
    visitor, rate = rng.integers(300, size=4000), rng.beta(0.5, 3, 300)
    traits = {
        name: rng.choice(list(values), 300) for name, values in [("arm", "ab"), ("city", "uvwxyz")]
    }
    traits |= {"age": rng.integers(18, 80, 300), column: np.arange(300)}
    rows = pd.DataFrame(traits).iloc[visitor].reset_index(drop=True)
    return rows.assign(reward=rng.random(4000) < rate[visitor], propensity=0.5)


def test_visitors_who_come_back_are_not_taken_for_segments():
    def segmented(column):
        models = [pgts.train(loyal(s, column), seed=s, context=["city", "age"]) for s in range(10)]
        return sum(len(pgts.inspect(model).segments) > 1 for model in models)

    # At 5% of logs, over 2 of 10 has a chance of 1 in 100.
    assert segmented("unit") <= 2
    assert segmented("unrelated") >= 5


@pytest.mark.parametrize("column", ["user_id", "Visitor_ID", "customerId"])
def test_a_column_of_visitors_is_found_by_its_name(column):
    def judged(column):
        return pgts.evaluate(
            loyal(1, column), pgts.Always("a"), against=pgts.Always("b")
        ).difference

    assert judged(column) == judged("unit")
    assert width(judged(column)) > 1.5 * width(judged("unrelated"))


def test_propensities_also_undo_it_for_a_lower_slot_and_for_an_option():
    log = targeted(2).drop(columns="keen").reset_index(names="page")
    above = log.assign(arm="top", propensity=1.0, reward=np.arange(len(log)) % 4 == 0, slot=0)
    rankings = pd.concat([above, log.assign(slot=1)]).sort_values(["page", "slot"])
    found = pgts.train(rankings, page="page", slot="slot", seed=1).predict(["a", "b"])
    assert found["a"].rate > found["b"].rate
    pages = log.assign(arm="layout:headline=" + log["arm"] + "&image=x")
    page = pgts.train(pages, seed=1).choose(pgts.Layout({"headline": ["a", "b"], "image": ["x"]}))
    assert page.option_probabilities["headline"]["a"] > 0.5
