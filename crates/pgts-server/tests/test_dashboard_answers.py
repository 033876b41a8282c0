"""The dashboard's answers to a manager's questions."""

import re
import time

from browser import HTML, assert_whole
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
