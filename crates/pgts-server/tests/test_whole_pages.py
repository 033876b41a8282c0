"""Rankings, layouts and changes to a catalog, over HTTP and through a client."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import KEY, command, until

import pgts

ITEMS = [{"id": f"p{n}", "features": {"kind": f"k{n % 3}", "price": n}} for n in range(9)]
FACTORS = {"headline": ["a", {"id": "b", "features": {"tone": "calm"}}], "image": [1, 2, 3]}


def stock(bandit, method="PUT", status=200, **body):
    return bandit.server.call(method, bandit.path + "/arms", body, status)


def shown(decision):
    return [slot["arm"] for slot in decision["ranking"]]


@pytest.fixture
def shop(serve):
    bandit = serve().bandit()
    stock(bandit, arms=ITEMS)
    return bandit


def test_every_slot_earns_its_own_reward_and_the_export_teaches_the_same(shop, tmp_path):
    page = shop.post("/decisions", k=5)
    assert shop.reward(page, [0, 1, 0, 1, 0]) == "accepted"
    assert shop.reward(page, arm=shown(page)[2]) == "accepted"
    assert shop.reward(page, arm=shown(page)[3]) == "duplicate"
    refusal = shop.post(f"/decisions/{page['id']}/reward", 400, reward=[0] * 5 + [1])
    assert "more rewards than the 5 slots" in refusal
    assert shop.close_windows() == (5, 3)
    [line] = shop.export("?standalone=true")
    assert [slot["conditional"] for slot in line["ranking"]] == [
        slot["conditional"] for slot in page["ranking"]
    ]
    trained = tmp_path / "trained.pgts"
    (tmp_path / "log").write_text(json.dumps(line))
    command("train", tmp_path / "log", "--format=jsonl", "--model", trained)
    for model in (pgts.Bandit.load(trained), pgts.Bandit.from_bytes(shop.get("/model"))):
        assert model.totals().successes == 3
        assert "below the same arm.kind" in {one.name for one in pgts.inspect(model).shared}


def test_the_holdout_sees_the_rules_ranking_and_the_lift_is_the_pages(shop):
    shop.put(holdout=0.5)
    rule, pages = ["p8", "p5", "p7"], {"bandit": 0, "baseline": 0}
    for unit in range(60):
        page = shop.post("/decisions", k=3, baseline=rule, unit=unit)
        is_held_out = page["group"] == "baseline"
        assert shown(page) == rule or not is_held_out
        shop.reward(page, [1, 1, 1] if is_held_out else [1, 0, 0])
        pages[page["group"]] += 1
    shop.close_windows()
    assert all(pages.values()) and all(line["baseline"] == rule for line in shop.export())
    until(lambda: (shop.get("/lift")["difference"] or {}).get("value") == pytest.approx(-2))


def test_an_id_that_has_left_is_skipped_and_the_page_is_shorter(shop):
    shop.put(holdout=1)
    asked = {"arms": ["p0", "p1", "p2"], "k": 3, "baseline": ["p1", "p2"]}
    first = shop.post("/decisions", id="sent twice", **asked)
    stock(shop, "PATCH", remove=["p1"])
    page = shop.post("/decisions", **asked)
    assert (shown(page), page["skipped"]) == (["p2", "p0"], ["p1"])
    assert shop.get()["skipped_arms"] == 1
    assert shown(shop.post("/decisions", id="sent twice", **asked)) == shown(first)
    assert "not in the catalog" in shop.post("/decisions", 400, arms=["p1"])
    with pgts.Client(shop.server.url, "shop", key=KEY) as client:
        page = client.choose(asked["arms"], k=3, baseline=asked["baseline"])
        assert [slot.arm for slot in page.ranking] == ["p2", "p0"]
    assert (client.status().skipped, client.status().sent) == (1, 1)


def test_distinct_is_kept_and_the_probabilities_may_be_left_out(shop):
    stock(shop, arms=[item | {"payload": item["id"]} for item in ITEMS])
    asked = {"k": 5, "distinct": "kind", "probabilities": False, "id": "one"}
    page = shop.post("/decisions", **asked)
    assert [slot["payload"] for slot in page["ranking"]] == shown(page)
    assert sorted(int(arm[1:]) % 3 for arm in shown(page)) == [0, 1, 2]
    assert "probabilities" not in json.dumps(page)
    assert shop.post("/decisions", **asked) == page
    shop.post("/decisions", 409, **asked | {"distinct": None})
    assert "no arm has such a feature" in shop.post("/decisions", 400, k=2, distinct="kinds")
    shop.close_windows()
    [line] = shop.export()
    assert (line["distinct"], len(line["ranking"][0]["probabilities"])) == ("kind", 9)


def test_a_patch_changes_only_what_it_names(bandit):
    stock(bandit, arms=ITEMS)
    change = {
        "upsert": [{"id": "p1", "features": {"price": None, "new": True}, "value": 2}, "extra"],
        "remove": ["p4", "never there"],
    }
    assert stock(bandit, "PATCH", **change) == {"version": 2, "count": 9}
    assert stock(bandit, "PATCH", **change)["version"] == 2
    changed = {"id": "p1", "features": {"kind": "k1", "new": True}, "value": 2}
    extra = {"id": "extra", "features": {}}
    assert bandit.get("/arms")["arms"] == [ITEMS[0], changed, *ITEMS[2:4], *ITEMS[5:], extra]
    assert bandit.get("/arms?since=1")["arms"] == [[0, 1], changed, [2, 4], [5, 9], extra]
    for bad in (["a", "a"], [{"id": "a", "features": {"x": {}}}], [{"id": "a", "value": -1}]):
        stock(bandit, "PATCH", 400, upsert=bad, remove=["p0"])
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: stock(bandit, "PATCH", upsert=[n]), range(8)))
    assert len(bandit.get("/arms")["arms"]) == 17


def test_a_catalog_key_can_do_nothing_else_and_a_client_follows_it(shop):
    key = shop.server.call("POST", "/v1/keys", {"role": "catalog"})["key"]

    def status(method, route, **body):
        headers = {"Authorization": f"Bearer {key}"}
        return shop.server.request(method, shop.path + route, body or None, headers)[0]

    with pgts.Client(shop.server.url, "shop", key=KEY) as client:
        change = {"upsert": [{"id": "p3", "features": {"price": 99}}], "remove": ["p0"]}
        assert status("PATCH", "/arms", **change) == 200
        client.sync()
        listed = [(arm["id"], arm["features"]) for arm in shop.get("/arms")["arms"]]
        assert list(client.choose().arms.items()) == listed
    for method, route in [("PUT", "/arms"), ("GET", ""), ("POST", "/decisions"), ("GET", "/pool")]:
        assert status(method, route) == 403


def test_a_layout_is_served_logged_and_learnt(bandit):
    bandit.put(holdout=1)
    asked = {"factors": FACTORS, "baseline": {"image": 2, "headline": "b"}, "id": "one"}
    page = bandit.post("/decisions", **asked)
    assert page["options"] == {"headline": "b", "image": "2"}
    assert bandit.post("/decisions", **asked) == page
    bandit.post("/decisions", 409, **asked | {"factors": FACTORS | {"image": [1, 2]}})
    bandit.put(holdout=0)
    bandit.reward(page)
    with pgts.Client(bandit.server.url, "shop", key=KEY) as client:
        layout = pgts.Layout({"headline": {"a": {}, "b": {"tone": "calm"}}, "image": [1, 2, 3]})
        made = client.choose(layout, baseline=page["options"])
        client.reward(made.id, 1)
    assert bandit.close_windows() == (2, 2)
    compared = bandit.post("/compare", factors=FACTORS, by="image")
    assert ([one["arm"] for one in compared["arms"]], compared["winner"]) == (["1", "2", "3"], None)
    lines = bandit.export()
    assert [line["arm"] for line in lines] == [page["arm"], made.arm]
    assert lines[0]["arms"][0]["features"]["headline.tone"] == "calm"
    assert lines[1]["option_probabilities"] == made.option_probabilities
    assert lines[1]["ranking"][0]["propensity"] == made.propensity
    assert bandit.server.bandit("copy").observe(*lines) == (2, 2)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"factors": {"a": []}}', 'factor "a" has no options'),
        (b'{"factors": {"a": [1, "1"]}}', 'has the option "1" twice'),
        (b'{"factors": {"a": [1], "a": [2]}}', 'has "a" twice'),
        (b'{"factors": {"a": [1]}, "arms": [1]}', "but not both"),
        (b'{"factors": {"a": [1]}, "k": 2}', "neither k nor distinct"),
        (b'{"factors": {"a": [1], "b": [1]}, "baseline": {"a": 1}}', 'no option for factor "b"'),
        (b'{"arms": [1, 2], "k": 2, "baseline": [1, 1]}', 'has "1" twice'),
    ],
)
def test_a_page_that_makes_no_sense_is_refused(serve, body, cause):
    assert cause in serve().call("POST", "/v1/bandits/default/decisions", body, 400)
