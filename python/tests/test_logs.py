import json
import math
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import pgts

RATES = {"a": 0.1, "b": 0.3, "c": 0.1}


@pytest.fixture(scope="module")
def log():
    """Four days of a logger that favours "a". On iOS the rates are doubled."""
    rng, rows = np.random.default_rng(1), 6000
    shown = rng.choice(3, rows, p=[0.5, 0.25, 0.25])
    device = rng.choice(["ios", "web"], rows)
    rate = np.array(list(RATES.values()))[shown] * np.where(device == "ios", 2, 1)
    return pd.DataFrame(
        {
            "at": pd.date_range("2024-03-01", "2024-03-05", rows + 1)[:-1].round("s"),
            "arm": np.array(list(RATES))[shown],
            "propensity": np.where(shown == 0, 0.5, 0.25),
            "device": device,
            "zone": rng.integers(1, 4, rows),
            "reward": rng.random(rows) < rate,
            "unused": [{"any": "thing"}] * rows,
        }
    )


def test_frames_and_files_give_what_the_command_gives(log, tmp_path, run):
    plain = log.drop(columns="unused")
    plain.to_csv(tmp_path / "log.csv", index=False)
    plain.to_parquet(tmp_path / "log.parquet")
    flags = ["log.csv", "--time=at", "--context=device,zone", "--categorical=zone", "--json"]
    evaluated = json.loads(run("-m", "pgts", "evaluate", "--policy=uniform", *flags).stdout)
    replayed = json.loads(run("-m", "pgts", "replay", "--batch=1h", *flags).stdout)
    options = {"time": "at", "context": ["device", "zone"], "categorical": "zone"}
    arrow = pl.from_pandas(plain).to_arrow()
    halves = [log[:2500], log[2500:]]
    for form in (log, pl.from_pandas(plain), arrow, halves, tmp_path / "log.parquet"):
        found = pgts.evaluate(form, "uniform", **options)
        assert all(vars(getattr(found, n)) == evaluated[n] for n in ("ips", "snips", "dr"))
        found = pgts.replay(form, batch=timedelta(hours=1), seed=1, **options)
        assert [p.reward_rate for p in found.policies] == [
            p["reward_rate"] for p in replayed["policies"]
        ]
    assert evaluated["ips"]["value"] == pytest.approx((log.reward / 3 / log.propensity).mean())
    assert found.policies["pg-ts-pool"].low > found.uniform.high
    assert list(found.to_frame()["name"]) == ["pg-ts-pool", "uniform"]
    found.save_report(tmp_path / "replay.html")
    assert "<svg" in (tmp_path / "replay.html").read_text(encoding="utf-8")


def test_a_model_is_trained_on_early_days_and_evaluated_on_later_ones(log):
    start = pgts.Bandit(floor=0.03)
    model = pgts.train(log, start, time="at", until=date(2024, 3, 3), context="device", seed=1)
    assert (start.totals().trials, model.totals().trials) == (0, 3000)
    assert model.choose(["a", "b", "c"], {"device": "ios"}).probabilities["b"] > 0.97
    later = pgts.evaluate(log, model, time="at", since="2024-03-03")
    assert later.dr.low < 1.5 * (0.98 * 0.3 + 0.02 * 0.1) < later.dr.high
    assert (later.events, later.warnings) == (3000, [])
    assert "since=" in pgts.evaluate(log, model, time="at").warnings[0]
    with pytest.warns(UserWarning, match="counts twice"):
        assert pgts.train(log, model, time="at").totals().trials == 9000
    found = pgts.inspect(model)
    assert found.arms[0].arm == "b"
    assert found.arms["b"].low < 0.45 < found.arms["b"].high
    assert found.shared["device=ios"].mean > found.shared["device=web"].mean
    assert "chance best" in repr(found)
    assert found.importance["device"].groups["ios"] == "device = ios"
    priced = pgts.inspect(model, control="a", prices={"b": 0.125})
    lead = found.arms["b"].value - found.arms["a"].value
    assert priced.arms["b"].over_control.value == pytest.approx(lead - 0.125)
    assert "after prices" in priced.conclusion


def test_ids_lists_counts_and_arm_features():
    big = 2**60 + 1
    counts = {
        "id": [big, big + 1],
        "clicks": [5, 50],
        "views": [100, 100],
        "on": [[big, big + 1]] * 2,
    }
    arms = {"id": [big, big + 1], "price": [1.0, None], "code": ["1", "2"]}
    for frame in (pd.DataFrame, pl.DataFrame, dict):
        options = {"arm": "id", "reward": "clicks", "trials": "views", "candidates": "on"}
        totals = pgts.train(frame(counts), arm_features=frame(arms), **options).totals()
        assert [(a.arm, a.successes) for a in totals.arms] == [(str(big), 5), (str(big + 1), 50)]
        assert totals.arm_features["code"].categories == ["1", "2"]
        assert totals.arm_features["price"].categories is None


def test_a_pandas_category_of_numbers_holds_codes():
    log = pd.DataFrame({"arm": "a", "reward": [0, 1], "zone": pd.Categorical([7, 8])})
    arms = pd.DataFrame({"arm": ["a"], "shop": pd.Categorical([3])})
    totals = pgts.train(log, context=["zone"], arm_features=arms).totals()
    assert totals.context_features["zone"].categories == ["7", "8"]
    assert totals.arm_features["shop"].categories == ["3"]


def test_bad_rows_are_named_or_counted(log):
    bad = log.assign(propensity=log.propensity.mask(log.index == 4, 0))
    with pytest.raises(ValueError, match="the log, row 5: the propensity is 0"):
        pgts.evaluate(bad, "uniform")
    assert pgts.evaluate(bad, "uniform", skip_bad_lines=True).skipped == 1
    with pytest.raises(ValueError, match="assume_uniform=True"):
        pgts.evaluate(log.drop(columns="propensity"), "uniform")
    with pytest.raises(ValueError, match="row 2: time runs backwards"):
        pgts.replay(log[::-1], time="at")
    with pytest.raises(ValueError, match='pass dates="dmy" or dates="mdy"'):
        pgts.replay(log.assign(at="01/02/2024"), time="at")
    with pytest.raises(ValueError, match="no column 'item'"):
        pgts.train(log, arm="item")
    with pytest.raises(TypeError, match="'contxt'"):
        pgts.train(log, contxt="device")
    with pytest.raises(FileNotFoundError):
        pgts.train("absent.csv")
    never = pd.DataFrame({"arm": ["a"], "reward": [1], "propensity": [1e-3], "on": [range(1000)]})
    never = never.assign(arm=0)
    assert math.isnan(
        pgts.replay(never, "uniform", candidates="on", seed=1).policies[0].reward_rate
    )


def test_policies_are_compared_with_the_log_and_with_each_other(log, tmp_path):
    """The true rates are 0.15 for "a" and 0.45 for "b", and the log earns 0.225."""
    ruled = log.assign(rule=np.where(log.device == "ios", "b", "a"), even=1 / 3)
    best = pgts.evaluate(ruled, pgts.Always("b"))
    assert (best.verdict, best.difference.low < 0.225 < best.difference.high) == ("better", True)
    rule = pgts.evaluate(ruled, pgts.Column("rule"), against=pgts.Always("b"))
    assert (rule.verdict, rule.difference.low < -0.1 < rule.difference.high) == ("worse", True)
    even = pgts.Column("even", holds="probabilities")
    several = pgts.evaluate(ruled, {"even": even, "uniform": "uniform"})
    assert several["even"].ips.value == pytest.approx(several["uniform"].ips.value)
    model = pgts.train(log[:3000], context="device", floor=0.1, seed=1)
    [held_out] = pgts.evaluate(log[3000:], [model], against="logged")
    assert held_out.log_loss < held_out.constant_log_loss
    held_out.save_report(tmp_path / "report.html")
    assert "<svg" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_train_takes_words_reward_times_and_settings():
    log = {"arm": ["a"] * 4, "reward": [1, 0, 0, 0], "query": ["Red shoes", "shoes", "hat", None]}
    log |= {"at": [0, 10, 1000, 1001], "paid": [5, None, None, None]}
    model = pgts.train(log, words="query", context="query", model="linear", floor=0.5)
    assert sorted(model.totals().context_features["query"].categories) == ["hat", "red", "shoes"]
    assert (model.settings.model, model.settings.floor) == ("linear", 0.5)
    with pytest.raises(ValueError, match="start has settings of its own"):
        pgts.train(log, model, floor=0.1)
    late = pgts.train(log, time="at", reward_time="paid", reward_window=timedelta(seconds=100))
    assert late.totals().trials < 4
