"""Opening the dashboard, and giving it something to show."""

from harness import KEY
from playwright.sync_api import expect


def visit(page, server, place="shop", key=KEY):
    page.goto(f"{server.url}/#{place}")
    page.get_by_label("API key").fill(key)
    page.get_by_role("button", name="Open").click()
    expect(page.get_by_label("Period")).to_be_visible()


def frozen(page):
    """Stops the updates, as ages must stand still while the page is held against its print."""
    page.evaluate("() => { window.fetch = () => new Promise(() => {}) }")
    page.wait_for_timeout(1000)
    return page


def counts(**successes):
    return [{"arm": arm, "reward": count, "trials": 10_000} for arm, count in successes.items()]
