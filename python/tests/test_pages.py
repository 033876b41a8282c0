"""Rankings and layouts, in a bandit, in campaigns and in tables."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest

import pgts

ITEMS = {f"p{n}": {"kind": f"k{n % 3}"} for n in range(9)}
FACTORS = {"headline": ["h1", "h2", "h3"], "image": {1: {"dark": True}, 2: {"dark": False}}}


def successes(bandit):
    return {arm.arm: arm.successes for arm in bandit.totals().arms if arm.successes}


@pytest.mark.parametrize("form", [list, tuple, np.array, pd.Series])
def test_each_slot_learns_its_own_reward(form):
    one, many = pgts.Bandit(1), pgts.Bandit(1)
    page = one.choose(ITEMS, k=4)
    one.learn(page, form([0, 1, False, True]))
    many.learn_batch([page], [form([0, 1, 0, 1])])
    clicked = {page.ranking[1].arm: 1, page.ranking[3].arm: 1}
    assert successes(one) == successes(many) == clicked
    for rewards, arm in ([0, 1], None), ([0, 1, 0, 2], None), ([0, 1, 0, 0], page.arm):
        with pytest.raises(ValueError):
            one.learn(page, form(rewards), arm)
    assert one.totals().trials == 4


def test_distinct_holds_in_batches_and_campaigns_too():
    bandit, people = pgts.Bandit(1), pd.DataFrame({"who": range(50), "agreed": [True, False] * 25})
    for page in bandit.choose_batch(ITEMS, people, k=5, distinct="kind"):
        assert len({ITEMS[slot.arm]["kind"] for slot in page.ranking}) == len(page.ranking) == 3
    only_if = dict.fromkeys(["p0", "p3", "p6"], "agreed")
    sent = bandit.choose_frame(ITEMS, people, "who", k=5, distinct="kind", eligible=only_if)
    rows = sent.to_pandas().assign(kind=lambda all: all.arm.map(lambda arm: ITEMS[arm]["kind"]))
    assert rows.groupby("id").kind.nunique().tolist() == [3, 2] * 25
    assert rows.slot.tolist() == [0, 1, 2, 0, 1] * 25
    with pytest.raises(ValueError, match="prices"):
        bandit.choose_frame(ITEMS, people, k=2, capacity={"p0": 3})


def test_a_table_of_slots_teaches_as_its_rankings_do(tmp_path):
    rng, described = (
        np.random.default_rng(1),
        pd.DataFrame(ITEMS).T.rename_axis("arm").reset_index(),
    )
    sent = pgts.Bandit(1).choose_frame(ITEMS, pd.DataFrame({"who": range(1500)}), "who", k=3)
    log = sent.to_pandas().merge(described, how="left")
    is_repeat = log.duplicated(["id", "kind"])
    odds = np.exp(-0.5 - 0.7 * (log.slot == 2) - 1.5 * is_repeat)
    log["reward"] = rng.random(len(log)) < odds / (1 + odds)
    # As a warehouse might give it: counted from 1, and with each page's rows upside down.
    other = log.assign(position=log.slot + 1).sort_values(["id", "slot"], ascending=[True, False])
    other[["id", "position", "arm", "reward"]].to_csv(tmp_path / "log.csv", index=False)
    for table, options in (log, {}), (tmp_path / "log.csv", {"slot": "position", "page": "id"}):
        model = pgts.train(table, arm_features=described, **options)
        learnt = {one.name: one for one in pgts.inspect(model).shared}
        for name, truth in ("slot 2", 0), ("slot 3", -0.7), ("below the same arm.kind", -1.5):
            assert abs(learnt[name].mean - truth) < 4 * learnt[name].sd, name
    shuffled = pgts.train(other.sample(frac=1, random_state=1), slot="position")
    assert "slot 3" in {one.name for one in pgts.inspect(shuffled).shared}


def test_a_layouts_decision_holds_its_options_and_can_be_stored():
    layout = pgts.Layout(FACTORS)
    page = pgts.Bandit(1).choose(layout, {"device": "ios"})
    assert pickle.loads(pickle.dumps((layout, page))) == (layout, page)
    assert page.arms == layout.pages(page.options)
    assert page.probabilities == {page.arm: page.propensity}
    assert page.option_probabilities["headline"] == pytest.approx(
        dict.fromkeys(FACTORS["headline"], 1 / 3)
    )
    assert repr(layout) == "<Layout of 3 headline × 2 image>"
    with pytest.raises(TypeError, match=r"layout\.pages"):
        pgts.Bandit().predict(layout)
    with pytest.raises(TypeError, match="the options of 'a'"):
        pgts.Layout({"a": "bc"})
    with pytest.raises(ValueError, match='factor "a" has no options'):
        pgts.Layout({"a": []})


def test_a_layout_follows_the_goal_and_keeps_to_a_limit():
    """A coupon doubles the sales, and costs more than it brings."""
    layout, rng = (
        pgts.Layout({"offer": ["none", "coupon"], "image": ["a", "b"]}),
        np.random.default_rng(1),
    )
    for settings, low, high in (
        ({"goal": "sales"}, 0.8, 1),
        ({"goal": {"sales": 1, "cost": -1}}, 0, 0.2),
        ({"goal": "sales", "limits": {"cost": 0.12}}, 0.25, 0.55),
    ):
        bandit, coupons = (
            pgts.Bandit(1, metrics={"sales": "rate", "cost": "amount"}, **settings),
            [],
        )
        for _ in range(4000):
            page = bandit.choose(layout)
            coupons.append(page.options["offer"] == "coupon")
            is_sold = rng.random() < 0.15 * (1 + coupons[-1])
            bandit.learn(page, {"sales": is_sold, "cost": is_sold * coupons[-1] * 1.0})
        assert low <= np.mean(coupons[1000:]) <= high, settings


def test_compare_says_which_option_won_and_not_between_equal_ones():
    layout, bandit = pgts.Layout({"headline": ["a", "b"], "image": ["x", "y"]}), pgts.Bandit(1)
    for headline, image, device in itertools.product("ab", "xy", ["ios", "web"]):
        [(page, features)] = layout.pages({"headline": headline, "image": image}).items()
        clicks = (300 if headline == "b" else 200) * (2 if device == "ios" else 1)
        bandit.observe(page, features, {"device": device}, successes=clicks, trials=5000)
    bandit.refresh()
    result = bandit.compare(layout, by="headline")
    assert (result.winner, [one.trials for one in result.arms]) == ("b", [20_000] * 2)
    assert bandit.compare(layout, {"device": "ios"}, by="image").winner is None
    wider = pgts.Layout({"headline": ["a", "b", "new"], "image": ["x", "y"]})
    assert bandit.compare(wider, by="headline").winner is None
    for by, cause in (None, "name that with `by`"), ("title", 'no factor "title"'):
        with pytest.raises(ValueError, match=cause):
            bandit.compare(layout, by=by)
