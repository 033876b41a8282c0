import re
import time

import pytest
from browser import HTML, LONG_NAMES, assert_whole, clipped, fact
from harness import KEY, command, until
from playwright.sync_api import expect
from visiting import counts, frozen, visit

GAIN = "Estimated gain over a uniform choice"


def first_arm(page):
    expect(page.locator("#arms tbody tr").first).to_be_visible()
    return page.locator("#arms tbody tr").first.locator("td").all_text_contents()


def gain(page):
    expect(fact(page, GAIN)).to_contain_text("%")
    return float(fact(page, GAIN).inner_text().partition("%")[0])


def test_it_asks_for_the_key_and_shows_an_arm_named_in_html_as_text(serve, page):
    server = serve()
    bandit = server.bandit()
    bandit.observe(*counts(**{HTML: 3000, "b": 1000}))
    bandit.put(draws=128)
    decisions = [bandit.decide([{"id": HTML}, {"id": "b"}]) for _ in range(20)]
    for decision in decisions[:5]:
        bandit.reward(decision)
    bandit.put(reward_window="1ms")
    bandit.learnt()
    bandit.reward(decisions[-1])
    bandit.post("/decisions/nobody/reward", reward=1, status=404)

    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(server.url)
    for key, shown in (("wrong", "That key is wrong."), (KEY, "Is it working?")):
        page.get_by_label("API key").fill(key)
        page.get_by_role("button", name="Open").click()
        expect(page.get_by_text(shown, exact=True)).to_be_visible()

    cells = first_arm(page)
    assert cells[0] == HTML and cells[3] == "10,020"
    assert float(cells[4].rstrip("%")) == pytest.approx(30, abs=1)
    assert page.locator("main img, main script").count() == 0 and page.title() == "shop · pgts"
    # Always 30%, where a uniform choice would get 20%.
    assert gain(page) == pytest.approx(50, abs=4)
    for name, text in (("Decisions", "20"), ("Late", "1 (14.3%)"), ("Unmatched", "1 (14.3%)")):
        expect(fact(page, name)).to_have_text(text)
    expect(page.locator("#traffic circle").first).to_be_visible()
    assert all(url.startswith(server.url) for url in fetched)

    page.get_by_label("Bandit").select_option("default")
    expect(page.get_by_text("No traffic yet")).to_be_visible()
    page.goto(f"{server.url}/#shpo")
    expect(page.get_by_text("There is no bandit named “shpo”")).to_be_visible()
    expect(page.locator("#data")).to_be_hidden()
    server.stop()
    expect(page.get_by_text("the server is not answering")).to_be_visible()


def test_two_hundred_long_names_fit_and_the_page_keeps_its_place(serve, page, tmp_path):
    server = serve()
    bandit = server.bandit(holdout=0.2)
    bandit.observe(*counts(**{name: 100 + nth for nth, name in enumerate(LONG_NAMES)}))
    for nth in range(30):
        bandit.reward(bandit.decide(LONG_NAMES, unit=f"visitor {nth}"), nth % 2)
    bandit.decide(LONG_NAMES[:3])
    bandit.close_windows()
    visit(page, server)
    expect(page.get_by_text("These are the 100 busiest of 200 arms.")).to_be_visible()
    page.get_by_role("link", name="Show all").click()
    expect(page.locator("#arms tbody tr")).to_have_count(200)
    page.get_by_label("Period").select_option("1h")
    page.evaluate("scrollTo(0, 1500)")
    until(lambda: "1500" in page.evaluate("sessionStorage.scroll ?? ''"))
    page.reload()
    expect(page.locator("#arms tbody tr")).to_have_count(200)
    expect(page.get_by_label("Period")).to_have_value("1h")
    assert page.evaluate("scrollY") == 1500

    page.locator("#arms td").first.select_text()
    selected = page.evaluate("`${getSelection()}`")
    bandit.decide(LONG_NAMES)
    expect(fact(page, "Decisions")).to_have_text("32")
    assert page.evaluate("`${getSelection()}`") == selected != ""
    page.evaluate("getSelection().empty()")

    page.locator("#tests-list a").first.click()
    expect(page.locator("#test table")).to_be_visible()
    assert_whole(frozen(page), tmp_path)


def test_figures_are_in_the_users_unit(serve, page):
    server = serve()
    # `b` sells a third as often for nine times as much: 0.9 a decision, where uniform gets 0.6.
    valued = server.bandit("valued")
    valued.observe(*counts(a=3000, b=1000))
    valued.decide([{"id": "a", "value": 1}, {"id": "b", "value": 9}])
    valued.close_windows()
    visit(page, server, "valued")
    assert gain(page) == pytest.approx(50, abs=6)

    signed = server.bandit("signed", reward_range=[-1, 1])
    for _ in range(5):
        signed.decide()
    signed.close_windows()
    page.goto(f"{server.url}/#signed")
    expect(page.locator("#traffic circle title").first).to_contain_text(": 0 over")
    expect(page.locator("#traffic .note")).to_contain_text("Mean reward")

    money = server.bandit("money", outcome="amount")
    money.observe(*({"arm": "a", "reward": 80 * (nth % 2)} for nth in range(1000)))
    page.goto(f"{server.url}/#money")
    expect(page.locator("#arms td").nth(3)).to_have_text("1,000")
    assert float(first_arm(page)[4]) == pytest.approx(40, abs=4)


def test_the_charts_keep_the_readers_clock_and_show_gaps_and_retractions(serve, chromium, tmp_path):
    server = serve()
    bandit, noon = server.bandit(), time.time() // 86_400 * 86_400 - 43_200
    times = [noon + 60 * minute for minute in (*range(240), *range(480, 720))]
    shown = {"arms": ["a"], "arm": "a", "propensity": 1}
    bandit.post(
        "/batch",
        decisions=[{"id": str(at), "time": at, **shown} for at in times],
        rewards=[{"decision": str(at), "reward": 1, "time": at + 200} for at in times[::4]],
    )
    bandit.close_windows()
    bandit.post("/retractions", since=noon + 600, until=noon + 1200)
    page = chromium.new_page(timezone_id="Asia/Kolkata")
    visit(page, server, "shop?period=7d")
    expect(page.locator("#traffic polyline")).to_have_count(2)
    expect(page.locator("#traffic .span")).to_have_count(1)
    # Noon in UTC is 17:30 there, and a step is under 20 minutes long.
    expect(page.locator("#traffic circle title").first).to_contain_text(re.compile(", 17:[123]"))
    expect(page.locator("#delays .x-title")).to_have_text("Minutes after the decision")
    assert_whole(frozen(page), tmp_path)
    page.close()


def test_an_editor_finds_a_test_and_reads_who_won(serve, page, tmp_path):
    server = serve()
    bandit = server.bandit()
    bandit.observe(*counts(storm_a=400, storm_b=200, vote_a=300, vote_b=300))
    for story in ("storm", "vote"):
        bandit.decide([f"{story}_a", f"{story}_b"])
    bandit.close_windows()
    visit(page, server)
    for story, answer in (("storm", "“storm_a” has won"), ("vote", "No winner yet")):
        page.get_by_label("Find a test").fill(story)
        expect(page.locator("#test .conclusion")).to_contain_text(answer)
    assert_whole(frozen(page), tmp_path)


def test_the_lift_and_skewed_requests_are_shown(serve, page):
    server = serve()
    bandit = server.bandit(holdout=0.5)
    bandit.observe(*({**row, "context": {"device": "ios"}} for row in counts(a=100, b=9000)))
    for _ in range(200):
        decision = bandit.decide(["a", "b"], baseline="a", context={"device": "ios"})
        bandit.reward(decision, int(decision["arm"] == "b"))
    bandit.close_windows()
    visit(page, server)
    expect(page.locator("#lift .conclusion")).to_contain_text("Better: the bandit earns more")
    # A context adds a remark to a test's advice, and takes nothing from it.
    expect(page.locator("#test .conclusion")).to_contain_text(re.compile("can stop|running on"))
    expect(page.locator("#test .note")).to_contain_text("one arm shown to everybody")
    bandit.decide(["a", "b"], context={"devise": "ios"})
    expect(page.get_by_text(re.compile("did not know: devise"))).to_be_visible()


def test_an_uploaded_model_and_a_stop_of_traffic_or_learning_are_named(serve, page):
    server = serve()
    source, bandit = server.bandit("source"), server.bandit()
    source.observe(*counts(a=300, b=100))
    server.call("PUT", bandit.path + "/model", source.get("/model"))
    visit(page, server)
    expect(page.get_by_text("It has learnt from 20,000 trials")).to_be_visible()

    decisions = [bandit.decide() for _ in range(20)]
    bandit.put(reward_window="1ms")
    bandit.learnt()
    for decision in decisions:
        bandit.reward(decision)
    expect(page.locator(".warning")).to_contain_text("100% of rewards came late")

    # As the server would answer two hours on, with a learner that has failed.
    state = bandit.get()
    state |= {"time": state["time"] + 7200, "failure": "the disk is full"}
    state["diagnostics"]["unknown_features"] = {"devise": 1}
    state["recent"] = dict.fromkeys(state["recent"], 0)
    page.route("**/v1/bandits", lambda route: route.fulfill(json={"bandits": [state]}))
    stops = ["Learning has stopped: the disk is full", "the last decision was 2 hours ago"]
    expect(page.locator(".warning")).to_have_text([re.compile(stop) for stop in stops])


def test_the_gain_leaves_out_the_holdouts_traffic(serve, page):
    server = serve()
    bandit = server.bandit(holdout=0.9)
    bandit.observe(*counts(a=3000, b=1000))
    for baseline in ("b", None) * 10:
        bandit.decide(["b", "a"], baseline=baseline)
    visit(page, server)
    # The bandit shows `a`, for 30%, where a uniform choice would get 20%.
    assert gain(page) == pytest.approx(50, abs=4)


def test_open_windows_are_charted_and_name_no_leader(server, page):
    bandit = server.bandit(reward_window="7d")
    for nth in range(20):
        bandit.reward(bandit.decide(["a", "b"]), nth % 2)
    visit(page, server, "shop?period=15m")
    expect(page.locator("#traffic > .legend")).to_contain_text("So far")
    hints = page.locator("#traffic circle title").all_text_contents()
    steps = [re.search(r"([\d.]+)% over (\d+) decisions?, so far", hint) for hint in hints]
    assert sum(int(step[2]) for step in steps) == 20
    assert sum(float(step[1]) * int(step[2]) for step in steps) == pytest.approx(1000, rel=0.01)
    expect(page.locator("#test")).to_contain_text("No result yet")
    expect(page.locator("#test table")).to_have_count(0)
    bandit.post("/events", events=counts(a=300))
    expect(page.locator("#test .conclusion")).to_contain_text("no trial of “b”")


def test_a_decision_says_who_chose_it_and_which_slot_earned(serve, page):
    server = serve()
    bandit = server.bandit(floor=0.5, holdout=0.3)
    bandit.observe(*counts(a=3000, b=1000), {"id": "theirs", "arm": "b", "reward": 1})

    def decided(group, arm, **more):
        def attempt():
            decision = bandit.decide(["a", "b"], baseline="b", **more)
            return (decision["group"], decision["arm"]) == (group, arm) and decision

        return until(attempt)

    ranking = decided("bandit", "a", k=2)
    bandit.reward(ranking, arm="b")
    both = decided("bandit", "a", k=2)
    bandit.reward(both, 0.5, arm="b")
    bandit.reward(both, 0.25)
    visit(page, server)
    for decision, words in (
        (decided("bandit", "a"), "preferred “a”, and gave it a chance of 75%"),
        (decided("bandit", "b"), "was exploring: it gave “b” a chance of 25%, and “a” 75%"),
        (decided("baseline", "b"), "your baseline chose “b”"),
        ({"id": "theirs"}, "The model did not choose “b”"),
        (ranking, "about the first slot"),
    ):
        page.get_by_label("Decision id").fill(decision["id"])
        expect(page.locator("#decision .conclusion")).to_contain_text(words)
        text = page.locator("#decision").inner_text()
        assert ("times the odds" in text) == (decision.get("group") == "bandit")
        if "preferred" in words:
            # The odds of 30% are 3.86 times those of 10%.
            odds = re.search(r"([\d.]+) times the odds", text)
            assert float(odds[1]) == pytest.approx(3.86, abs=0.4)
    slots = page.locator("#decision table").first.locator("tbody tr")
    expect(slots.locator("td:nth-child(2)")).to_have_text(["a", "b"])
    expect(slots.locator("td:last-child")).to_have_text(["none", "1"])
    page.get_by_label("Decision id").fill(both["id"])
    expect(fact(page, "Reward")).to_have_text("0.25 for “a”, 0.5 for “b”")


def test_the_command_on_an_empty_page_leads_to_traffic(serve, page):
    server = serve()
    visit(page, server, "")
    expect(page.locator("#empty")).to_contain_text("PGTS_API_KEY")
    _, *arguments = page.locator("#empty pre").inner_text().split()
    command(*arguments, "--visitors=40", "--rate=1000", key=KEY)
    expect(fact(page, "Decisions")).to_have_text("40")
    page.get_by_label("Bandit").select_option("default")
    expect(page.locator("#empty").get_by_role("link")).to_have_text("demo")


def test_the_list_of_tests_keeps_still_and_goes_on(serve, page):
    server = serve()
    bandit = server.bandit()

    def offer(*stories):
        for story in stories:
            bandit.decide([f"{story}_a", f"{story}_b"])
        bandit.get("/tests")

    offer(*range(12))
    visit(page, server)
    links = page.locator("#tests-list td a")
    expect(links).to_have_count(10)
    order = links.all_text_contents()
    offer(*reversed(range(12)), *[order[-1].partition("_")[0]] * 100)
    expect(page.locator("#tests-list tbody tr").last).to_contain_text("102")
    assert links.all_text_contents() == order

    links.nth(3).focus()
    offer(*(f"newer{nth}" for nth in range(10)))
    expect(page.locator("#tests-list")).to_contain_text("held back")
    assert links.all_text_contents() == order
    page.keyboard.press("Enter")
    expect(page.locator("#test")).to_contain_text("No result yet")
    expect(page.locator("a:focus")).to_have_text(order[3])

    page.get_by_role("link", name="Show more").click()
    expect(links).to_have_count(22)
    order = links.all_text_contents()
    page.get_by_label("Find a test").focus()
    links.first.hover()
    offer("newest")
    expect(links).to_have_text([*order, "newest_a · newest_b"])


def test_search_ignores_accents_and_finds_arms_that_are_not_on_offer(server, page):
    bandit = server.bandit()
    bandit.observe(*counts(**{"Crème brûlée": 500, "Café": 200}))
    bandit.decide(["Café", "Straße"])
    bandit.close_windows()
    bandit.observe(*({"arm": "Café", "reward": 0} for _ in range(200)))
    server.call("PUT", bandit.path + "/arms", {"arms": [{"id": "Smørrebrød"}]})
    visit(page, server)
    for search, cells in (
        ("cafe", ["Café"]),
        ("CREME", ["Crème brûlée", "10,000", "5.00%"]),
        ("smorre", ["Smørrebrød", "0"]),
    ):
        page.get_by_label("Find an arm").fill(search)
        expect(page.locator("#arms tbody tr")).to_have_count(1)
        expect(page.locator("#arms td")).to_contain_text(cells)
    for search, found in (("nothing", 0), ("strasse", 1), ("nothing", 0), ("cafe\u0301", 1)):
        page.get_by_label("Find a test").fill(search)
        expect(page.locator("#tests-list td a")).to_have_count(found)


def test_a_long_name_and_extreme_figures_fit_and_an_outage_shows_anywhere(serve, page, tmp_path):
    server = serve()
    bandit = server.bandit(name := "W" * 64, outcome="amount")
    sizes = {"tiny": 1e-11, "small": 1e-10}
    bandit.observe(*({"arm": arm, "reward": size} for arm, size in [*sizes.items()] * 50))
    bandit.decide([*sizes])
    visit(page, server, name)
    expect(page.locator("#test table")).to_be_visible()
    text = page.locator("#data").inner_text()
    assert "E-1" in text and "00000" not in text
    page.get_by_role("button", name="Retract a range").click()
    expect(page.get_by_label("To go ahead")).to_be_visible()
    assert clipped(page, 390) == []
    page.keyboard.press("Escape")

    page.locator("#changes").scroll_into_view_if_needed()
    server.stop()
    expect(page.get_by_text("the server is not answering")).to_be_in_viewport()
    assert page.evaluate("scrollY") > 800
    assert_whole(page, tmp_path)


def test_times_of_day_never_touch_on_a_phone(serve, page):
    """Traffic that began just under ten seconds ago has four ticks, a fifth of the axis apart."""
    server = serve()
    bandit = server.bandit()
    bandit.decide()
    charts = bandit.get("/charts?period=1h&zone=0")
    ticks = [f'<text x="{20.1 * at}%" y="100%" dy="19">20:08:0{2 * at}</text>' for at in range(4)]
    group = f'<g class="ticks">{"".join(ticks)}</g>'
    charts["traffic"] = re.sub(r'<g class="ticks.*?</g>', group, charts["traffic"], flags=re.S)
    page.route("**/charts?*", lambda route: route.fulfill(json=charts))
    visit(page, server)
    expect(page.locator("#traffic .ticks text")).to_have_count(4)
    assert clipped(page, 390) == []


def test_motion_is_named_and_charted(serve, page, tmp_path):
    server = serve()
    bandit, now = server.bandit(), time.time()
    bandit.observe(*counts(a=1000, **{HTML: 600}))
    visit(page, server)
    expect(page.locator("#motion")).to_contain_text("Nothing so far")
    bandit.observe(
        *(
            {"arm": arm, "reward": clicks, "trials": 500, "time": now - 600 * (100 - step)}
            for step in range(100)
            for arm, clicks in (("a", 50 + step), (HTML, max(30 - step // 4, 1)))
        )
    )
    expect(page.locator("#motion .conclusion")).to_contain_text("move against each other")
    expect(page.locator("#motion > .legend li")).to_have_text([HTML, "a"])
    # Heights are measured from the top, and `a` has risen.
    points = page.locator("#motion .c1 polyline").get_attribute("points").split()
    heights = [float(point.partition(",")[2]) for point in points]
    assert heights[-1] < heights[len(heights) // 3] - 20
    assert_whole(frozen(page), tmp_path)
