"""One suite of events gives the same rows through the library, a log, the server and the client."""

import json
import urllib.error
from dataclasses import dataclass, field, replace

import pytest
from serving import KEY

import pgts

NOON = 1_767_268_800  # 2026-01-01 12:00 UTC
VISITOR = {"device": "ios", "age": 31, "member": True, "tags": ["x", "y"], "taste": [0.5, 1.5]}
SHOE = {"price": 3.5, "brand": 'é "quoted"'}


@dataclass
class Case:
    """An event as its logger spells it, and what it means. The shown arms are offered first."""

    spelt: dict
    shown: dict
    successes: list
    context: dict = field(default_factory=dict)
    trials: float = 1
    is_held_out: bool = False

    @property
    def is_one_decision(self):
        return self.trials == 1 and sum(self.successes) <= 1


def suite(amount):
    """`amount` is what one success earns."""
    shoe = {"id": "shoe", "features": SHOE, "value": 2, "title": "a field of the logger's own"}
    slots = [{"arm": "top", "reward": amount}, {"arm": "middle"}, {"arm": "last"}]
    cases = [
        Case(
            {"arms": [shoe, "x"], "arm": "shoe", "reward": amount, "context": VISITOR},
            {"shoe": SHOE},
            [1],
            VISITOR,
        ),
        Case({"arms": [17, 18], "arm": 17, "reward": False, "context": None}, {"17": {}}, [0]),
        Case(
            {
                "arms": ["a", "x", "y"],
                "arm": "a",
                "probabilities": [0.333] * 2 + [0.33],
                "reward": 0,
            }
            | {"context": {"age": None, "device": "web"}},
            {"a": {}},
            [0],
            {"device": "web"},
        ),
        Case(
            {"arms": ["b", "x"], "arm": "b", "probabilities": {"b": 1.0000001}, "reward": amount}
            | {"id": 7, "model_version": "v2", "group": "B", "unit": 2.0, "campaign": {"n": 1}},
            {"b": {}},
            [1],
        ),
        Case(
            {"arms": ["c", "d"], "ranking": [{"arm": "c"}, {"arm": "d"}], "arm": "d"}
            | {"reward": amount, "context": VISITOR, "group": "Baseline"},
            {"c": {}, "d": {}},
            [0, 1],
            VISITOR,
            is_held_out=True,
        ),
        Case(
            {"arms": ["counted"], "arm": "counted", "trials": 100, "successes": 8}
            | {"reward": 8 * amount},
            {"counted": {}},
            [8],
            trials=100,
        ),
        Case(
            {"arms": ["top", "middle", "last"], "ranking": slots, "arm": "last", "weight": 4}
            | {"reward": amount},
            {"top": {}, "middle": {}, "last": {}},
            [4, 0, 4],
            trials=4,
        ),
        Case({"arms": ["shoe"], "arm": "shoe", "trials": 0, "reward": 0}, {}, [], trials=0),
    ]
    times = [NOON * 1000, "2026-01-01 12:00", "1 January 2026, 13:00 +01:00", str(NOON), NOON]
    for nth, case in enumerate(cases):
        case.spelt["time"] = times[nth % len(times)]
    return cases


def held_out(case):
    """The decision of a holdout's rule that showed this case."""
    chosen = pgts.Bandit().choose(case.shown, case.context, k=len(case.shown))
    decision = json.loads(chosen.to_json()) | {"group": "baseline"}
    decision["ranking"].sort(key=lambda slot: list(case.shown).index(slot["arm"]))
    return pgts.Decision.from_json(json.dumps(decision))


def teach(bandit, cases, amount):
    for case in cases:
        if case.is_held_out:
            bandit.learn(held_out(case), [amount * count for count in case.successes])
            continue
        for slot, (arm, features) in enumerate(case.shown.items()):
            counts = {"successes": case.successes[slot], "trials": case.trials, "slot": slot}
            if bandit.settings.outcome == "amount":
                counts["total"] = amount * case.successes[slot]
            bandit.observe(arm, features, case.context, **counts)
    bandit.refresh()


def assert_has_rows(bandit, cases, amount):
    """Equal rows merge, so a bandit that has exactly these gains none by learning them again."""
    library = pgts.Bandit(outcome=bandit.settings.outcome)
    teach(library, cases, amount)
    ours, theirs = (
        {arm.arm: (arm.trials, arm.successes, arm.total) for arm in each.totals().arms}
        for each in (library, bandit)
    )
    assert theirs == ours
    teach(bandit, cases, amount)
    assert bandit.diagnostics().rows == library.diagnostics().rows


def served_model(server):
    server.close_windows()
    return pgts.Bandit.from_bytes(server.read("GET", "/v1/bandits/shop/model"))


def trained(lines, path, outcome):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return pgts.train(path, format="jsonl", outcome=outcome)


def start_afresh(server, **settings):
    server.read("DELETE", "/v1/bandits/shop")
    server.call("PUT", "", {"retention": "36500d"} | settings)


OUTCOMES = pytest.mark.parametrize(("outcome", "amount"), [("rate", 1), ("amount", 12.5)])


@OUTCOMES
@pytest.mark.filterwarnings("ignore")
def test_events_in_a_log_on_the_server_and_in_its_export(server, tmp_path, outcome, amount):
    cases = suite(amount)
    lines = [case.spelt for case in cases]
    # The second round is of the export's lines.
    for _ in range(2):
        start_afresh(server, outcome=outcome)
        server.call("POST", "/events", {"events": lines})
        for bandit in (trained(lines, tmp_path / "log.jsonl", outcome), served_model(server)):
            assert bandit.totals().period == (NOON, NOON)
            assert_has_rows(bandit, cases, amount)
        lines = list(server.close_windows().values())


@OUTCOMES
@pytest.mark.filterwarnings("ignore")
def test_decisions_of_a_client_and_of_the_server(server, tmp_path, outcome, amount):
    cases = [replace(case, is_held_out=True) for case in suite(amount) if case.is_one_decision]

    def by_client(case, rewarded):
        decision = client.choose(case.shown | {"x": {}}, case.context, k=len(case.shown))
        for arm in rewarded:
            client.reward(decision.id, amount, arm=arm)
        client.flush()

    def by_server(case, rewarded):
        body = {"arms": [{"id": id, "features": f} for id, f in case.shown.items()] + ["x"]}
        body |= {"context": case.context, "k": len(case.shown)}
        route = f"/decisions/{server.call('POST', '/decisions', body)['id']}/reward"
        for arm in rewarded:
            server.call("POST", route, {"reward": amount, "arm": arm})

    for decide in (by_client, by_server):
        # Everybody is held out, so the arms are shown in the order offered.
        start_afresh(server, outcome=outcome, holdout=1)
        with pgts.Client(server.url, "shop", key=KEY) as client:
            for case in cases:
                decide(case, [arm for arm, n in zip(case.shown, case.successes, strict=True) if n])
        assert_has_rows(served_model(server), cases, amount)
        export = server.close_windows().values()
        assert_has_rows(trained(export, tmp_path / "log.jsonl", outcome), cases, amount)


def refusal(server, route, body):
    with pytest.raises(urllib.error.HTTPError) as caught:
        server.call("POST", route, body)
    with caught.value as answer:
        assert answer.status == 400
        return json.load(answer)["error"]["message"]


def test_a_log_and_the_server_refuse_the_same_events_for_the_same_cause(server, tmp_path):
    for bad, cause in [
        ({"reward": "1"}, "`reward` must be a number or a boolean"),
        ({"reward": 2}, "must be from 0 to 1"),
        ({"arm": "z"}, "is not among those on offer"),
        ({"arm": None}, "the shown arm is missing"),
        ({"arms": ["a", 1.5]}, "expected an arm such as"),
        ({"ranking": [{"arm": "b"}]}, "a `ranking` that holds it"),
        ({"ranking": [{"arm": "a"}] * 2}, "ranked twice"),
        ({"ranking": [{"arm": "a"}, {"arm": "b", "reward": 2}]}, "must be from 0 to 1"),
        ({"propensity": 0}, "must be above 0"),
        ({"probabilities": [0.5, 0.4]}, "must add up to 1"),
        ({"probabilities": [0.5, 0.5], "propensity": 0.6}, "but `probabilities` gives 0.5"),
        ({"trials": -1}, "`trials` is -1"),
        ({"weight": 0}, "`weight` is 0"),
        ({"time": "01/02/2026"}, "the day or the month first"),
        ({"time": "noon"}, "is not a time"),
    ]:
        event = {"arms": ["a", "b"], "arm": "a", "reward": 1} | bad
        assert cause in refusal(server, "/events", {"events": [event]})
        with pytest.raises(ValueError, match=cause):
            trained([event], tmp_path / "log.jsonl", "rate")


def test_the_server_refuses_a_misspelt_field_of_an_event(server):
    event = {"arms": ["a"], "arm": "a", "reward": 1, "height": 180}
    for bad, known in [
        ({"trails": 9}, "trials"),
        ({"Context": {}}, "context"),
        ({"arms": [{"id": "a", "feature": {}}]}, "features"),
    ]:
        assert f"is it `{known}`?" in refusal(server, "/events", {"events": [event | bad]})
    assert server.call("POST", "/events", {"events": [event]})["accepted"] == 1


def test_a_client_and_the_server_refuse_the_same_requests_in_the_same_words(server):
    many = {f"f{n}": n for n in range(513)}
    server.call("PUT", "/arms", {"arms": list(range(10_001))})
    server.call("PUT", "", {"reward_range": [-1, 1]})
    with pgts.Client(server.url, "shop", key=KEY) as client:
        for request in [
            {"context": many},
            {"arms": list(range(10_001))},
            {"arms": ["absent"]},
            {"arms": [1, 1]},
            {"k": 100},
            {"arms": [1, 2], "k": 2},
            {"arms": [1, 2], "unit": "line\nbreak"},
            {"arms": [1, 2], "baseline": "3"},
        ]:
            with pytest.raises(ValueError) as ours:
                client.choose(**request)
            assert str(ours.value) == refusal(server, "/decisions", request)
        decision = client.choose([1, 2])
        client.flush()
        for reward in [{"reward": 44.47}, {"reward": 1, "time": 4e10}, {"reward": 1, "time": -1}]:
            with pytest.raises(ValueError) as ours:
                client.reward(decision.id, **reward)
            assert str(ours.value) == refusal(server, f"/decisions/{decision.id}/reward", reward)
        assert (client.status().sent, client.status().queued) == (1, 0)
