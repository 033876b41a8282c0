"""Rankings whose slots interact, and layouts, through `evaluate`, `replay` and `inspect`."""

import json

import numpy as np
import pytest

import pgts

LAYOUT = {"headline": ["h1", "h2", "h3"], "image": ["i1", "i2"]}


def near(rate, truth):
    """Within three standard errors."""
    return abs(rate.value - truth) < 0.77 * (rate.high - rate.low) < 0.15


def write(path, events):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


def test_a_slot_is_weighed_by_the_page_above_it(tmp_path):
    # Below its twin an item earns 0, and else 50%. The log shows twins together 70% of the time,
    # and a uniform choice a third of the time. Each item is as likely in each slot under both.
    rng, arms, events = np.random.default_rng(1), ["a1", "a2", "b1", "b2"], []
    for _ in range(4000):
        first = rng.integers(4)
        chances = [0.7 if at == first ^ 1 else 0.15 * (at != first) for at in range(4)]
        second = rng.choice(4, p=chances)
        earned = int(second != first ^ 1 and rng.random() < 0.5)
        below = {"arm": arms[second], "conditional": chances[second], "reward": earned}
        ranking = [slot | {"propensity": 0.25} for slot in ({"arm": arms[first]}, below)]
        events.append({"arms": arms, "ranking": ranking, "arm": arms[first], "reward": 0})
    found = pgts.evaluate(write(tmp_path / "log", events), "uniform", format="jsonl")
    assert found.chained and found.verdict == "better"
    assert near(found.ranking.estimate, 1 / 3) and near(found.ranking.baseline, 0.15)

    for event in events:
        del event["ranking"][1]["conditional"]
    found = pgts.evaluate(write(tmp_path / "log", events), "uniform", format="jsonl")
    assert not found.chained and "whatever is above it" in found.conclusion

    # Where features show which items are twins, the log itself refutes that.
    for event in events:
        event["arms"] = [{"id": arm, "features": {"kind": arm[0]}} for arm in arms]
    found = pgts.evaluate(write(tmp_path / "log", events), "uniform", format="jsonl")
    assert any("below one of its own kind" in warning for warning in found.warnings)
    assert found.verdict == "undecided" and "depends on those above it" in found.conclusion


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """Two logs of uniform pages. `h2` earns 40% and the other headlines 20%, with any image."""
    rng, folder, layout = (
        np.random.default_rng(1),
        tmp_path_factory.mktemp("pages"),
        pgts.Layout(LAYOUT),
    )
    bandit = pgts.Bandit(1, floor=1)

    def event():
        page = bandit.choose(layout, {"device": str(rng.choice(["ios", "web"]))})
        reward = int(rng.random() < (0.4 if page.options["headline"] == "h2" else 0.2))
        return json.loads(page.to_json()) | {"reward": reward}

    return [
        write(folder / name, [event() for _ in range(count)])
        for name, count in (("a", 2500), ("b", 3000))
    ]


def test_evaluate_and_inspect_name_the_option_that_won(logs):
    model = pgts.train(logs[0], format="jsonl", seed=1)
    judged, seen = pgts.evaluate(logs[1], model, format="jsonl"), pgts.inspect(model)
    assert judged.verdict == "better" and near(judged.snips, 0.4) and not judged.warnings
    for found in judged, seen:
        assert [found.factors[name].winner for name in LAYOUT] == ["h2", None]
        assert near(found.factors["headline"].options["h1"].behind, 0.2)
        assert "for `headline`, `h2` wins" in found.conclusion
    assert "headline=h2" in seen.arms[0].arm and seen.arms[0].trials > 300

    page = pgts.Always("layout:image=i1&headline=h3")
    assert near(pgts.evaluate(logs[1], page, format="jsonl").snips, 0.2)
    assert pgts.evaluate(logs[1], "uniform", format="jsonl").mean_weight == pytest.approx(1)


def test_a_layout_is_replayed_page_by_page(logs):
    pool, uniform = pgts.replay(logs, format="jsonl", seed=1).policies
    # One page in six agrees, which is 917 ± 28.
    assert abs(pool.kept - 917) < 100 and abs(uniform.kept - 917) < 100
    assert (pool.verdict, uniform.verdict) == ("better", "undecided")
