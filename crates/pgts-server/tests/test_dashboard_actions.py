"""What the dashboard can change, and what it takes to make it."""

import re
import time

from browser import clipped, fact
from harness import KEY
from playwright.sync_api import expect
from visiting import counts, visit


def start(page, action, **fields):
    page.get_by_role("button", name=action).click()
    for field, value in fields.items():
        page.locator(f"#action [name={field}]").fill(value)


def press(page, button):
    page.get_by_role("button", name=button).click()


def consent(page):
    expect(page.get_by_role("button", name="Confirm")).to_be_disabled()
    page.get_by_label("To go ahead, type shop").fill("shop")
    press(page, "Confirm")
    expect(page.locator("#dialog")).to_be_hidden()


def test_each_action_waits_for_its_confirmation(serve, page):
    server = serve()
    bandit = server.bandit()
    bandit.observe(*counts(a=300, b=100))
    visit(page, server)
    start(page, "Pause learning")
    press(page, "Cancel")
    assert not bandit.get()["paused"]
    start(page, "Pause learning")
    press(page, "Confirm")
    expect(page.get_by_text("Learning is paused.")).to_be_visible()
    start(page, "Resume learning")
    press(page, "Confirm")
    expect(page.get_by_text("Learning is paused.")).to_be_hidden()

    start(page, "Roll back")
    page.get_by_label("Checkpoint").select_option("1")
    expect(page.locator("#action-losses")).to_contain_text("20,000 trials, and is left with 0")
    consent(page)
    expect(fact(page, "Trials learnt")).to_have_text("0")
    expect(page.locator("#changes")).to_contain_text("rollback")


def test_no_run_of_keys_destroys_anything(server, page):
    bandit = server.bandit()
    bandit.observe(*counts(a=300, b=100))
    bandit.decide()
    old = [{"arm": "a", "reward": 0, "time": time.time() - 86_400 * days} for days in (2, 3, 9)]
    bandit.post("/events", events=old)
    # The range ends on a whole second.
    time.sleep(1)
    visit(page, server)

    for action, fields, loss in (
        ("Roll back", {}, "is left with"),
        ("Change settings", {"retention": "60h"}, "which is 2 stored decisions and events"),
        ("Change settings", {"reward_window": "1ms"}, "up to 1 waiting decision"),
        ("Change settings", {"retire_after": "1d"}, "loses its own history"),
        ("Retract a range", {}, "holds 3 stored decisions and events"),
    ):
        page.keyboard.press("Escape")
        page.get_by_role("button", name=action).press("Enter")
        for field, value in fields.items():
            page.locator(f"#action [name={field}]").fill(value)
        page.keyboard.press("Enter")
        expect(page.locator("#action-losses")).to_contain_text(loss)
        page.keyboard.press("Enter")
        page.get_by_label("To go ahead").fill("yes")
        page.keyboard.press("Enter")
        expect(page.locator("#dialog")).to_be_visible()
    changes = server.call("GET", "/v1/audit?bandit=shop")["changes"]
    assert [change["action"] for change in changes] == ["create"]

    consent(page)
    expect(page.get_by_text("Retracted, and not learnt")).to_be_visible()
    expect(fact(page, "Trials learnt")).to_have_text("3")
    start(page, "Change settings", retention="90d")
    press(page, "Confirm")
    expect(fact(page, "Retention")).to_have_text("90d")


def test_settings_explain_themselves_and_their_mistakes(serve, page):
    server = serve()
    bandit = server.bandit()
    visit(page, server)
    start(page, "Change settings")
    expect(page.get_by_label("floor")).to_have_accessible_description(
        re.compile("uniformly.*0 to 1")
    )
    assert all(page.locator(".setting small").all_text_contents())
    assert clipped(page, 390) == []
    for field, value, words in (
        ("floor", "5%", "floor must be a number from 0 to 1"),
        ("floor", "2", "from 0 to 1"),
        ("holdout", "", "holdout must be a number"),
        ("draws", "1.5", "draws must be a whole number from 8"),
        ("max_rows", "-1", "max_rows must be a whole number, at least 100"),
        ("reward_range", "[0]", "two numbers"),
        ("prior", '{"slot": "high"}', "names with numbers"),
        ("retention", "soon", "a length of time"),
    ):
        press(page, "Cancel")
        start(page, "Change settings", **{field: value})
        page.keyboard.press("Enter") if field != "prior" else press(page, "Confirm")
        expect(page.locator("#action-warnings")).to_contain_text(words)
    press(page, "Cancel")

    start(page, "Change settings", floor="0.25")
    page.get_by_label("reward_aggregation").select_option("sum")
    press(page, "Confirm")
    expect(page.locator("#changes")).to_contain_text("0.25")
    settings = bandit.get()["settings"]
    assert (settings["floor"], settings["reward_aggregation"]) == (0.25, "sum")

    start(page, "Change settings", floor="0.5")
    server.call("DELETE", bandit.path, status=204)
    press(page, "Confirm")
    expect(page.locator("#action-warnings")).to_contain_text("no bandit")
    bandit.get(status=404)


def test_a_key_that_only_reads_is_offered_no_action(serve, page):
    server = serve()
    server.bandit().decide()
    status, made = server.request("POST", "/v1/keys", {"role": "read"})
    assert status < 300
    visit(page, server, key=made["key"])
    expect(fact(page, "Decisions")).to_have_text("1")
    expect(page.locator("#actions")).to_be_hidden()
    expect(page.locator(".warning")).to_have_count(0)

    press(page, "Change key")
    expect(page.locator("#data")).to_be_hidden()
    page.get_by_label("API key").fill(KEY)
    press(page, "Open")
    expect(page.locator("#actions")).to_be_visible()
