"""The dashboard's answers to a manager's questions."""

import re
import time

import pytest
from browser import HTML, assert_whole, fact
from playwright.sync_api import expect
from visiting import frozen, visit


def cells(page, section, name):
    """The rest of the row that starts with this name."""
    first = page.locator(f"#{section} td:first-child").and_(page.get_by_text(name, exact=True))
    return first.locator("xpath=following-sibling::td")


def visits(group, visitors, times, clicks, when):
    """A batch in which each visitor comes so many times, and clicks on the first of those."""
    made = {"arms": ["a"], "arm": "a", "propensity": 1, "holdout": 0.5, "group": group}
    ids = [(f"{group} {who}", nth) for who in visitors for nth in range(times)]
    return {
        "decisions": [{"id": f"{u} {nth}", "unit": u, "time": when} | made for u, nth in ids],
        "rewards": [{"decision": f"{u} {nth}", "reward": 1} for u, nth in ids if nth < clicks],
    }


def test_the_lift_is_judged_for_each_visitor_and_warns_of_an_uneven_split(serve, page, tmp_path):
    server = serve()
    bandit, now = server.bandit(holdout=0.5), time.time()
    # The bandit gets more from each visit, and so few visits that it earns half as much.
    for visitors, when in ((range(150), now - 3 * 86_400), (range(150, 200), now - 60)):
        bandit.post("/batch", **visits("bandit", visitors, 1, 1, when))
        bandit.post("/batch", **visits("baseline", visitors, 4, 2, when))
    bandit.close_windows()
    visit(page, server)
    expect(page.locator("#lift .conclusion")).to_contain_text(re.compile("Worse.*-1.00 a visitor"))
    expect(fact(page, "Against the baseline")).to_have_text("Worse")
    expect(cells(page, "lift", "For each visitor")).to_contain_text(["1.00", "2.00", "-1.00"])
    expect(cells(page, "lift", "For each decision")).to_contain_text(["100%", "50.0%", "+50.0 po"])
    # Those who did not come back in the period count too.
    recent = cells(page, "lift", "For each visitor, last 24 hours")
    expect(recent).to_contain_text(["0.250", "0.500"])
    page.get_by_label("Period").select_option("7d")
    expect(page.locator("#lift")).not_to_contain_text("last")

    bandit.post("/batch", **visits("bandit", range(200, 600), 1, 1, now))
    bandit.close_windows()
    expect(page.locator("#lift .warning")).to_contain_text("The split is uneven")
    expect(page.locator("#lift .conclusion")).to_contain_text("Undecided")
    assert_whole(frozen(page), tmp_path)


def test_events_say_why_they_found_no_decision(serve, page, tmp_path):
    server = serve()
    rules = {"Order": {"value": "revenue"}, HTML: {}, "Refund": {}}
    bandit = server.bandit(outcome="amount", events=rules)
    bandit.decide(unit="ann")

    def track(event, user, revenue=5, **more):
        message = {"type": "track", "event": event, "userId": user}
        return message | {"properties": {"revenue": revenue}} | more

    yesterday = time.strftime("%FT%TZ", time.gmtime(time.time() - 80_000))
    orders = [track("Order", "ann", timestamp=yesterday), track("Order", "ann", "lots")]
    orders += [track("Order", "ann"), track("Order", "bob"), track("Ordre", "ann")]
    strangers = [track(HTML, f"user {nth}") for nth in range(20)]
    server.call("POST", "/v1/batch", {"batch": orders + strangers})
    visit(page, server)
    why = "1 had no decision for their visitor; 1 came before any decision.*; 1 was refused"
    expect(cells(page, "events", "Order")).to_have_text(["4", "1", re.compile(why)])
    expect(cells(page, "events", "Refund")).to_have_text(["0", "0", "None has come."])
    expect(page.locator("#events")).to_contain_text("no bandit lists, since this server started")
    expect(page.locator("#events")).to_contain_text("“Ordre” (1)")
    warnings = [f"no “{HTML}” event was credited. Most had no decision", "25% of “Order” events"]
    expect(page.locator("#warnings .warning")).to_contain_text(warnings)
    page.get_by_label("Bandit").select_option("default")
    expect(page.locator("#events")).to_be_hidden()
    page.go_back()
    expect(page.locator("#events")).to_be_visible()
    assert_whole(frozen(page), tmp_path)


def test_metrics_and_limits_say_what_the_bandit_costs(serve, page, tmp_path):
    server = serve()
    metrics = {"revenue": "amount", "cost": "amount", "refund": "rate"}
    bandit = server.bandit(metrics=metrics, goal={"revenue": 1, "refund": -2}, holdout=0.5)
    often = {"trials": 900, "successes": {"revenue": 900, "cost": 900}}
    bandit.observe(
        often | {"arm": "a", "reward": {"revenue": 900, "cost": 900, "refund": 90}},
        often | {"arm": "b", "reward": {"revenue": 2700, "cost": 1800}},
    )
    for _ in range(200):
        bandit.decide(["a", {"id": "b", "price": 0.5}], defer=True)
    visit(page, server)
    # An arm's estimate is of the goal, less its price.
    for arm, goal in (("a", 0.8), ("b", 2.5)):
        expect(cells(page, "arms", arm).nth(2)).to_have_text("900")
        assert float(cells(page, "arms", arm).nth(3).inner_text()) == pytest.approx(goal, abs=0.2)

    limits = {"cost": 0.5, "refund": {"total": 100, "per": "7d"}}
    bandit.put(limits=limits)
    for _ in range(200):
        decision = bandit.decide(["a", "b"], baseline="a")
        cost = 1 + (decision["group"] == "bandit")
        bandit.reward(decision, {"revenue": 2 * cost - 1, "cost": cost})
    bandit.close_windows()
    expect(cells(page, "cost", "refund")).to_contain_text(["-2", "90", "4.50%"])
    expect(cells(page, "cost", "cost").nth(3)).to_have_text("+1.00")
    expect(cells(page, "lift", "For each decision")).to_contain_text(["3.00", "1.00", "+2.00"])
    expect(cells(page, "cost", "cost: at most 0.500 a decision").last).to_have_text(
        "It cannot be met."
    )
    expect(cells(page, "cost", "refund: at most 100 in 7 days").last).to_contain_text("afresh")
    expect(page.locator("#warnings")).to_contain_text("No choice of arms can keep this limit")
    expect(page.locator("#counts")).not_to_contain_text("uniform")
    page.get_by_label("Decision id").fill(decision["id"])
    expect(fact(page, "Reward")).to_have_text(f"cost {cost}, revenue {2 * cost - 1}")

    page.get_by_role("button", name="Change settings").click()
    page.locator("[name=metrics]").fill('{"revenue": "amount", "refund": "rate"}')
    expect(page.locator("#action-losses")).to_contain_text("2,000 trials have taught about “cost”")
    page.get_by_role("button", name="Cancel").click()
    assert_whole(frozen(page), tmp_path)


def test_a_layout_says_which_option_of_each_factor_won(serve, page, tmp_path):
    server = serve()
    bandit = server.bandit()
    factors = {"headline": ["plain", HTML], "image": ["cat", "dog"], "logo": ["ours"]}
    shown = [
        {"headline": h, "image": i, "logo": "ours"} for h in ("plain", HTML) for i in ("cat", "dog")
    ]
    # With the whole traffic held out, the baseline names each page.
    bandit.put(holdout=1)
    pages = [bandit.post("/decisions", factors=factors, baseline=options) for options in shown]
    bandit.put(holdout=0)
    bandit.close_windows()
    bandit.observe(
        *(
            {"arm": one["arm"], "trials": 5000, "reward": 500 if "plain" in one["arm"] else 1000}
            for one in pages
        )
    )
    decision = bandit.post("/decisions", factors=factors)
    visit(page, server, f"shop?tests=HEADLINE&decision={decision['id']}")
    expect(page.locator("#tests-list a")).to_have_text("A layout of headline × image × logo")
    expect(page.locator("#test h3")).to_have_text(["headline", "image"])
    answers = [f"“{HTML}” has won", "No winner yet"]
    expect(page.locator("#test .conclusion")).to_contain_text(answers)
    rate = cells(page, "test", "plain").nth(1).inner_text()
    assert float(rate.rstrip("%")) == pytest.approx(10, abs=1)
    expect(cells(page, "decision", "image").first).to_have_text(decision["options"]["image"])
    # A page is offered alone, so it would be its own uniform choice.
    expect(page.locator("#counts")).not_to_contain_text("%")
    expect(page.locator("#arms")).to_be_hidden()
    assert_whole(frozen(page), tmp_path)
