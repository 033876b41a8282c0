"""A page is served whatever one feature holds, and an odd value outvotes no good one."""

import datetime
import json
import random

import pytest
from harness import KEY, Bandit, command, until

import pgts

UNREADABLE = {
    "nested": {"a": {"b": 1}},
    "mixed": [1, "a"],
    "holed": [1, None, 2],
    "matrix": [[1, 2], [3, 4]],
    "long": "x" * 2000,
    "many": list(range(5000)),
    "huge": 1e300,
}
USUAL = {"age": 31, "city": "Oslo", "taste": [0.5, 1], "viewed": [1023, 7]}
OTHER = {"age": "31", "city": 47, "taste": [0.5, 1, 2], "viewed": [1023, 7, 8, 9]}
SLOTS = "/personalizer/v1.1-preview.1/multislot/rank"


def odd(bandit):
    return bandit.get()["diagnostics"]["odd_features"]


def lessons(young, old, count):
    """Arm a suits the old, and arm b the young."""
    rng = random.Random(1)
    return [
        {"arm": arm, "context": {"age": age}, "reward": int(rng.random() < rate)}
        for _ in range(count // 4)
        for arm, age, rate in (
            ("a", old, 0.8),
            ("a", young, 0.1),
            ("b", old, 0.1),
            ("b", young, 0.8),
        )
    ]


def follows_age(bandit, young, old):
    def chance_of_a(age):
        return bandit.post("/compare", arms=["a", "b"], context={"age": age})["arms"][0][
            "chance_best"
        ]

    return chance_of_a(young) < 0.05 and chance_of_a(old) > 0.95


def test_odd_values_are_served_learnt_counted_and_exported(bandit, tmp_path):
    bandit.observe(*[{"arm": "a", "features": USUAL, "context": USUAL, "reward": 1}] * 30)
    context = OTHER | UNREADABLE | {"nothing": None}
    arms = [{"id": "a", "features": context}, {"id": "b", "features": USUAL}]
    decision = bandit.decide(arms, context=context, id="once")
    assert bandit.decide(arms, context=context, id="once") == decision
    names = [*OTHER, *UNREADABLE]
    until(lambda: set(odd(bandit)) == {*names, *(f"arm.{name}" for name in names)})
    before = odd(bandit)["age"]
    bandit.post(
        "/events", events=[{"arm": "a", "features": context, "context": context, "reward": 1}]
    )
    until(lambda: odd(bandit)["age"] == before + 1)
    bandit.post("/compare", arms=arms, context=context)
    assert bandit.close_windows() == (32, 31)
    assert bandit.get("/decisions/once")["explanation"]
    line = 'pgts_skewed_features_total{bandit="shop",kind="odd",feature="arm.nested"}'
    assert line in bandit.server.call("GET", "/metrics").decode()

    assert bandit.export("?as_sent=true")[-1]["context"].items() >= OTHER.items()
    assert bandit.export()[-1]["context"] == {"nothing": None}
    (log := tmp_path / "log.jsonl").write_bytes(bandit.get("/export?as_sent=true"))
    trained = command("train", log, "--format=jsonl", "--model", tmp_path / "model.pgts")
    assert "`age`" in trained.stderr
    assert pgts.Bandit.load(tmp_path / "model.pgts").totals().trials == 32


@pytest.mark.parametrize(
    ("first", "young", "old"), [("31", 20, 70), (31, "young", "old"), ([1, 2, 3], [0, 1], [1, 0])]
)
def test_an_odd_first_value_is_outvoted_after_a_restart_and_an_upload(serve, first, young, old):
    server = serve()
    bandit = server.bandit()
    bandit.observe({"arm": "a", "context": {"age": first}, "reward": 0})
    server.stop()
    server.start()
    copy = server.bandit("copy")
    server.call("PUT", f"{copy.path}/model", bandit.get("/model"))
    for each in bandit, copy:
        each.observe(*lessons(young, old, 400))
        until(lambda each=each: follows_age(each, young, old))
        each.observe({"arm": "a", "context": {"age": first}, "reward": 0})
        assert follows_age(each, young, old)
        assert "age" in odd(each)


def test_a_catalog_takes_any_types_but_names_what_cannot_be_read(bandit):
    arms = [{"id": "a", "features": USUAL}, {"id": "b", "features": OTHER}]
    bandit.server.call("PUT", f"{bandit.path}/arms", {"arms": arms})
    bandit.observe({"arm": "a", "reward": 1}, {"arm": "b", "reward": 0})
    assert bandit.post("/decisions")["arm"] in "ab"
    arms[1]["features"] = {"title": "x" * 2000}
    refusal = bandit.server.call("PUT", f"{bandit.path}/arms", {"arms": arms}, status=400)
    assert "`title` of arm `b`" in refusal


def test_text_that_was_cut_inside_a_character_is_served(serve):
    bandit = serve().bandit()
    cut = {"end": "a\ud83d", "start": "\ude00b", "twice": "\ud83d\U0001f600", "plain": "\\ud83d"}
    bandit.observe({"arm": "a", "context": cut, "reward": 1})
    bandit.decide(context=cut)
    bandit.close_windows()
    read = {"end": "a\ufffd", "start": "\ufffdb", "twice": "\ufffd\U0001f600", "plain": "\\ud83d"}
    assert [line["context"] for line in bandit.export()] == [read, read]


def test_a_client_serves_odd_values_and_passes_on_their_votes(serve):
    bandit = serve().bandit()
    bandit.observe({"arm": "a", "context": USUAL | {"age": "31"}, "reward": 0})
    foreign = {"nan": float("nan"), "date": datetime.date.min, "cut": "\ud83d", "set": {1.0}}
    context = OTHER | UNREADABLE | foreign | {"age": 31}
    with pgts.Client(bandit.server.url, bandit.name, key=KEY) as client:
        client.choose({"a": context, "b": USUAL}, context)
        for _ in range(10):
            client.choose(["a", "b"], {"age": 31})
    until(lambda: set(odd(bandit)) >= {*context, *(f"arm.{name}" for name in foreign)})
    assert bandit.close_windows() == (12, 0)
    model = pgts.Bandit.from_bytes(bandit.get("/model"))
    model.refresh()
    model.choose(["a", "b"], {"age": 31})
    with pytest.raises(ValueError, match="has been a number"):
        model.choose(["a", "b"], {"age": "31"})


def test_a_personalizer_log_with_odd_values_and_slots_trains_a_model_that_serves(serve, tmp_path):
    rng, sizes, best = random.Random(1), {"top": "large", "side": "small"}, "BA"
    features = {"A": [{"cups": [200, 400]}], "B": [{"cups": [1, 2, 5]}], "C": [{"cups": [1, "2"]}]}

    def event(age):
        order = rng.sample(range(3), 3)
        rates = [0.7 if "ABC"[order[at]] == best[at] else 0.05 for at in range(2)]
        outcomes = [
            {"_label_cost": -int(rng.random() < rate), "_a": order[at:], "_p": [1 / (3 - at)] * 3}
            for at, rate in enumerate(rates)
        ]
        context = {
            "FromUrl": [{"age": age}],
            "_multi": [{"_tag": id, "j": listed} for id, listed in features.items()],
            "_slots": [{"_id": id, "sj": [{"size": size}]} for id, size in sizes.items()],
        }
        return json.dumps({"c": context, "_outcomes": outcomes}) + "\n"

    log, model = tmp_path / "log.json", tmp_path / "model.pgts"
    log.write_text(event("31") + "".join(event(rng.randint(18, 80)) for _ in range(600)))
    assert "`arm.cups`" in command("train", log, "--format=dsjson", "--model", model).stderr
    command("inspect", model)
    command("evaluate", log, "--format=dsjson", "--model", model)

    server = serve()
    server.call("PUT", "/v1/bandits/default/model", model.read_bytes())
    page = {
        "contextFeatures": [{"age": 40}],
        "actions": [{"id": id, "features": listed} for id, listed in features.items()],
        "slots": [
            {"id": id, "features": [{"size": size}], "baselineAction": baseline}
            for (id, size), baseline in zip(sizes.items(), "CB", strict=True)
        ],
    }
    for _ in range(10):
        slots = server.call("POST", SLOTS, page, status=201)["slots"]
        assert "".join(slot["rewardActionId"] for slot in slots) == best
    bandit = Bandit(server, "default")
    assert list(until(lambda: odd(bandit))) == ["arm.cups"]
    found = bandit.get()["diagnostics"]
    assert found["unknown_features"] == found["missing_features"] == {}


def test_a_page_that_its_baselines_fill_is_always_filled(serve):
    server = serve()
    slots = [
        {"id": "top", "baselineAction": "C"},
        {"id": "middle", "baselineAction": "A", "excludedActions": ["C", "D"]},
        {"id": "pinned", "baselineAction": "B", "excludedActions": ["C", "D"]},
    ]
    page = {"actions": [{"id": id, "features": []} for id in "ABCD"], "slots": slots}
    answers = [server.call("POST", SLOTS, page, status=201)["slots"] for _ in range(80)]
    pages = {"".join(slot["rewardActionId"] for slot in answer) for answer in answers}
    assert pages == {"CAB", "CBA", "DAB", "DBA"}
