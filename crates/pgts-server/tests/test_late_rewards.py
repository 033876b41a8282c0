"""A reward is judged by when it happened, however late it is delivered."""

import signal
import time

import numpy as np
import pytest
from harness import until

import pgts

DAY = 86_400


def made(id, when, arm="a", **more):
    return {"id": id, "time": when, "arms": ["a", "b"], "arm": arm, "propensity": 0.5, **more}


def test_a_reward_inside_the_window_counts_after_its_decision_was_learnt(bandit, server):
    start = round(time.time()) - DAY
    bandit.put(outcome="amount", reward_aggregation="sum", reward_window="1h")
    bandit.post("/batch", decisions=[made(id, start) for id in "xy"])
    assert bandit.close_windows() == (2, 0)
    checkpoint = bandit.post("/checkpoints")["id"]
    for reward, id, delay, status in (
        (-5, "refund", 900, "accepted"),
        (30, "order", 60, "accepted"),
        (30, "order", 60, "duplicate"),
        (7, "after", 3601, "late"),
        (9, "before", -60, "early"),
    ):
        assert bandit.reward({"id": "x"}, reward, id=id, time=start + delay) == status
    assert bandit.reward({"id": "y"}) == "late"
    bandit.put(reward_window="1s")

    def totals(query):
        found = pgts.Bandit.from_bytes(bandit.get("/model" + query)).totals()
        return found.trials, found.total

    for _ in range(2):
        assert (*bandit.learnt(), bandit.get()["total"]) == (2, 1, 25)
        for query in ("", f"?checkpoint={checkpoint}"):
            # A replay rewrites the checkpoint, which may end after the live model has caught up.
            until(lambda query=query: totals(query) == (2, 25))
        server.stop(signal.SIGKILL)
        server.start()
    lines = [(line["reward"], line.get("reward_time")) for line in bandit.export()]
    assert lines == [(25, start + 60), (0, None)]


def test_a_checkpoint_is_corrected_while_the_settings_change(bandit):
    start = round(time.time()) - DAY
    bandit.put(outcome="amount", reward_aggregation="sum", reward_window="1h")
    bandit.post("/batch", decisions=[made("x", start)])
    bandit.close_windows()
    path = f"/model?checkpoint={bandit.post('/checkpoints')['id']}"
    for total in range(1, 13):
        bandit.put(reward_window="1h")
        assert bandit.reward({"id": "x"}, 1, id=str(total), time=start + 60) == "accepted"
        bandit.put(reward_window="2h")
        until(lambda n=total: pgts.Bandit.from_bytes(bandit.get(path)).totals().total == n)


def test_each_slot_keeps_its_earliest_reward_in_any_order(bandit):
    decision, now = bandit.decide(k=3), time.time()
    first, _, third = (slot["arm"] for slot in decision["ranking"])
    assert bandit.reward(decision, 0.25, arm=third, time=now + 2) == "accepted"
    assert bandit.reward(decision, 0.5, arm=third, time=now + 1) == "accepted"
    assert bandit.reward(decision, 1, arm=third, time=now + 3) == "duplicate"
    assert bandit.close_windows() == (3, 0.5)
    assert bandit.reward(decision, arm=first, time=now + 4) == "accepted"
    assert bandit.learnt() == (3, 1.5)
    assert bandit.server.bandit("copy").observe(*bandit.export()) == (3, 1.5)


def test_with_no_window_a_slow_arm_is_judged_by_its_own_delays(serve):
    """Over the last two hours, a earns 20% within a minute and b 40% within an hour."""
    bandit, now, decisions, rewards = serve().bandit(), time.time(), [], []
    for n in range(4000):
        arm, age = "ab"[n % 2], 7200 * n / 4000
        delay = {"a": 60, "b": 3600}[arm] * (n // 10 * 0.618034 % 1)
        decisions.append(made(str(n), now - age, arm))
        if n // 2 % 5 < {"a": 1, "b": 2}[arm] and delay < age:
            rewards.append({"decision": str(n), "reward": 1, "time": now - age + delay})
    receipt = bandit.post("/batch", decisions=decisions, rewards=rewards)
    assert receipt["rewards"]["accepted"] == len(rewards)
    until(lambda: (state := bandit.get())["learned_early"] == 4000 and state["wait"] > 600)
    assert 3300 < bandit.post("/resume")["wait"] < 4500
    model = bandit.post("/compare", arms=["a", "b"])["arms"]
    # Whole trials would give b 30%, and one curve for both arms would give 24% and 36%.
    assert [arm["rate"] for arm in model] == pytest.approx([0.2, 0.4], rel=0.07)


def test_late_rewards_teach_what_prompt_ones_do_although_rows_were_folded(serve):
    server, rng, start = serve(), np.random.default_rng(1), time.time() - 2 * DAY
    xs, decisions, rewards = rng.normal(size=4000), [], []
    for n, x in enumerate(xs):
        decisions.append(made(str(n), start + n, "ab"[n % 2], context={"x": x}))
        if rng.random() < 1 / (1 + np.exp(2 - x * (n % 2))):
            rewards.append({"decision": str(n), "reward": 1, "time": start + n + 60})
    rng.shuffle(rewards)
    rates = []
    for name, prompt in (("prompt", len(rewards)), ("late", round(0.15 * len(rewards)))):
        bandit = server.bandit(name, reward_window="1h", max_rows=1000, draws=512)
        bandit.post("/batch", decisions=decisions, rewards=rewards[:prompt])
        assert bandit.close_windows() == (4000, prompt)
        assert pgts.Bandit.from_bytes(bandit.get("/model")).diagnostics().folded
        bandit.post("/batch", rewards=rewards[prompt:])
        assert bandit.learnt() == (4000, len(rewards))
        model = pgts.Bandit.from_bytes(bandit.get("/model"))
        rates.append([p for x in (-1, 0, 1) for p in model.predict(["a", "b"], {"x": x})])
    for prompt, late in zip(*rates, strict=True):
        assert abs(late.rate - prompt.rate) < 0.25 * (prompt.high - prompt.low) / 3.92
