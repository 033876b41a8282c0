"""Other people's clients, and pgts's own commands."""

import json
import subprocess
import sys

import pytest
from azure.ai.personalizer import PersonalizerClient
from azure.core.credentials import AzureKeyCredential
from azure.core.exceptions import ClientAuthenticationError, HttpResponseError
from harness import KEY, Bandit, command
from prometheus_client.openmetrics.parser import text_string_to_metric_families

RANK = {
    "contextFeatures": [{"user": {"device": "ios", "age": 31}}, {"embedding": [0.5, -1]}],
    "actions": [{"id": name, "features": [{"topic": name, "length": 3}]} for name in "abc"],
    "excludedActions": ["a"],
}

SCHEMATHESIS = """
[parameters]
"path.name" = "default"

[checks]
enabled = false
not_a_server_error.enabled = true
negative_data_rejection.enabled = true
status_code_conformance.enabled = true
content_type_conformance.enabled = true
response_schema_conformance.enabled = true
response_headers_conformance.enabled = true

# A batch answers 200, and lists its bad items in `refused`. test_batches.py checks that.
[[operations]]
include-path = ["/v1/bandits/{name}/batch", "/v1/batch"]
checks.negative_data_rejection.enabled = false

# A message's `properties` are not read unless a bandit names one.
[[operations]]
include-path = ["/v1/track", "/v1/identify", "/v1/alias"]
checks.negative_data_rejection.enabled = false
"""


def personalizer(server, key=KEY):
    return PersonalizerClient(server.url, AzureKeyCredential(key), use_env_settings=False)


def test_microsofts_client_works_unchanged(server):
    client, bandit = personalizer(server), server.bandit("default", model="linear")
    answer = client.rank(RANK)
    assert answer["ranking"][0]["id"] == answer["rewardActionId"]
    assert answer["ranking"][2] == {"id": "a", "probability": 0}
    assert sum(action["probability"] for action in answer["ranking"]) == pytest.approx(1)
    client.reward(answer["eventId"], {"value": 0.75})
    for event in ("shown", "not shown"):
        assert client.rank(RANK | {"eventId": event, "deferActivation": True})["eventId"] == event
    client.activate("shown")
    assert bandit.close_windows() == (2, 0.75)
    assert bandit.export()[0]["context"] == {
        "user^device": "ios",
        "user^age": 31,
        "embedding^[0]": 0.5,
        "embedding^[1]": -1,
    }

    with pytest.raises(HttpResponseError, match="not excluded"):
        client.rank(RANK | {"excludedActions": list("abc")})
    with pytest.raises(ClientAuthenticationError):
        personalizer(server, "wrong").rank(RANK)


def test_personalizers_arrays_are_vectors_and_sets(serve):
    server = serve()
    context = [{"user": {"embedding": [0.5, -1], "likes": ["tech", "food"]}}]
    personalizer(server).rank(RANK | {"contextFeatures": context})
    bandit = Bandit(server, "default")
    assert bandit.close_windows() == (1, 0)
    [line] = bandit.export()
    assert [value for _, value in sorted(line["context"].items())] == [[0.5, -1], ["tech", "food"]]


def test_microsofts_client_fills_and_rewards_several_slots(server):
    client, bandit = personalizer(server), Bandit(server, "default")
    bandit.put(holdout=0.5)
    slots = [
        {"id": "hero", "baselineAction": "a", "features": [{"size": "large"}]},
        {"id": "side", "baselineAction": "b"},
        {"id": "foot", "baselineAction": "c", "excludedActions": ["a", "b"]},
    ]
    page = {"actions": [*RANK["actions"], {"id": "d", "features": []}], "slots": slots}
    slots[2]["excludedActions"].append("d")
    for event in map(str, range(30)):
        request = page | {"eventId": event, "deferActivation": True}
        answer = client.rank_multi_slot(request)
        shown = [slot["rewardActionId"] for slot in answer["slots"]]
        assert len(set(shown)) == 3 and shown[2] == "c"
        assert client.rank_multi_slot(request) == answer
        if event != "0":
            client.activate_multi_slot(event)
        rewards = [{"slotId": "side", "value": 1}, {"slotId": "foot", "value": 0.5}]
        client.reward_multi_slot(event, {"reward": rewards})
    assert bandit.close_windows() == (29 * 3, 29 * 1.5)
    lines = {line["id"]: line for line in bandit.export()}
    for event in map(str, range(1, 30)):
        hero, side = lines[event], lines[f"{event}#slot1"]
        assert hero["group"] == side["group"] and hero["context"]["slot^size"] == "large"
        if hero["group"] == "baseline":
            assert (hero["arm"], side["arm"]) == ("a", "b")
        # The page's probability is the holdout's part plus the bandit's.
        joint = hero["ranking"][0]["propensity"] * side["ranking"][0]["propensity"]
        assert (joint > 0.5) == ((hero["arm"], side["arm"]) == ("a", "b"))
    with pytest.raises(HttpResponseError, match="InvalidRewardRequest"):
        client.reward_multi_slot("1", {"reward": [{"slotId": "none", "value": 1}]})
    with pytest.raises(HttpResponseError, match="another body"):
        client.rank_multi_slot(page | {"eventId": "1"})


@pytest.mark.parametrize("version", ["v1.0", "v1.1-preview.1", "v1.1-preview.3"])
def test_personalizers_errors_have_the_codes_of_its_specification(serve, version):
    server, root = serve(), f"/personalizer/{version}"
    event = server.call("POST", f"{root}/rank", RANK, status=201)["eventId"]
    for route, body, code in (
        ("/rank", {}, "InvalidRankRequest"),
        (f"/events/{event}/reward", {"value": 7}, "InvalidRewardRequest"),
        (f"/events/{event}/reward", {"value": "1"}, "InvalidRewardRequest"),
        ("/events/nobody/activate", None, "ResourceNotFound"),
    ):
        assert server.request("POST", root + route, body)[1]["error"]["code"] == code
    assert Bandit(server, "default").get()["refused"] == 2


def test_personalizers_rest_routes_limit_nesting(serve):
    server = serve()
    event = server.call("POST", "/personalizer/v1.0/rank", RANK, status=201)["eventId"]
    server.call("POST", f"/personalizer/v1.0/events/{event}/reward", {"value": 1}, status=204)
    deep = b'{"contextFeatures": [' + b'{"a":' * 200
    assert "recursion limit" in server.call("POST", "/personalizer/v1.0/rank", deep, status=400)


def test_schemathesis_finds_no_500_and_no_breach_of_the_schema(server, database, tmp_path):
    # The checks of a request are the same on both, and PostgreSQL is the fussier about values.
    phases = "examples" if database.startswith("sqlite") else "examples,coverage,fuzzing"
    (tmp_path / "schemathesis.toml").write_text(SCHEMATHESIS)
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "schemathesis.cli",
            "run",
            f"{server.url}/openapi.json",
            f"--header=Authorization: Bearer {KEY}",
            f"--phases={phases}",
            "--max-examples=15",
            "--seed=1",
            "--request-timeout=120",
            "--no-color",
            "--suppress-health-check=all",
        ],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert Bandit(server, "default").get()["decisions"] > 0


def test_prometheus_reads_the_metrics(serve):
    server = serve()
    bandit = server.bandit()
    bandit.reward(bandit.decide())
    bandit.close_windows()
    families = text_string_to_metric_families(server.call("GET", "/metrics").decode())
    samples = [sample for family in families for sample in family.samples]
    of_shop = {
        sample.name: sample.value for sample in samples if sample.labels.get("bandit") == "shop"
    }
    assert [
        of_shop[f"pgts_{name}"] for name in ("decisions_total", "rewards_total", "pending")
    ] == [1, 1, 0]
    assert any(sample.labels.get("route") == "/v1/bandits/{name}/decisions" for sample in samples)


def test_the_demos_export_is_replayed_evaluated_and_trained_on(server, tmp_path):
    bandit = server.bandit("demo", floor=0.3)
    said = command("demo", "--server", server.url, "--visitors=600", "--rate=5000", key=KEY).stdout
    assert f"{server.url}/#demo" in said
    trials, successes = bandit.learnt()
    assert trials == 600 and successes > 0
    log, model = tmp_path / "log.jsonl", tmp_path / "model.pgts"
    log.write_bytes(bandit.get("/export"))
    assert "too short" not in command("train", log, "--format=jsonl", "--model", model).stderr
    assert command("convert", log, "--format=jsonl").stdout.count('"closed":true') == 600
    for more in (["replay"], ["evaluate", "--policy=uniform"], ["evaluate", "--model", model]):
        assert json.loads(command(*more, log, "--format=jsonl", "--json").stdout)["events"] == 600
    state = server.call("PUT", "/v1/bandits/default/model", model.read_bytes())
    assert (state["learned"], state["successes"]) == (trials, successes)

    lines = bandit.export()
    middle = lines[300]["time"]
    assert bandit.export(f"?until={middle}") + bandit.export(f"?since={middle}") == lines


def test_the_demo_says_why_it_cannot_run(serve):
    server = serve()
    assert "PGTS_API_KEY" in command("demo", "--server", server.url, status=2).stderr
    assert "on this machine" in command("demo", "--server=http://pgts.invalid", status=2).stderr
    server.stop()
    assert "pgts serve" in command("demo", "--server", server.url, status=2).stderr
