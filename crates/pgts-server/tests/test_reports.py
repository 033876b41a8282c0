"""The commands' reports, in a browser. They share their look with the dashboard."""

import csv
import random
import re

import pytest
from browser import (
    HTML,
    LONG_NAMES,
    assert_whole,
    clipped,
    fact,
    lost_in_print,
    new_browser,
    new_page,
)
from harness import command

NUMBER, CATEGORY = "days_since_the_visitor_last_opened_any_newsletter", "acquisition_channel"
CHANNELS = [f"paid_social_retargeting_lookalike_audience_{nth}" for nth in range(3)]
COMMANDS = {
    "simulate": "simulate --arms {0}/arms.csv --runs 2 --rounds 200 --policies "
    "pg-ts-pool:model=linear:draws=16:floor=0.01,pg-ts-pool:model=linear:draws=16:floor=0.02,uniform",
    "replay": "replay {0}/log.csv --policies pg-ts-pool:draws=16:floor=0.01:exploration=1,uniform",
    "evaluate": "evaluate {0}/later.csv --model {0}/model.pgts --policy uniform "
    f"--always {LONG_NAMES[0]} --against always:{LONG_NAMES[1]}",
    "inspect": "inspect {0}/model.pgts",
    "fit": f"fit {{0}}/log.csv --response reward --features arm,{CATEGORY} --draws 30 --chains 2",
}


@pytest.fixture(scope="module")
def page():
    with new_browser() as browser, new_page(browser) as page:
        yield page


def write(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("reports"), random.Random(1)
    arms = [*LONG_NAMES[:-1], HTML]

    def event():
        arm, days, channel = rng.randrange(200), rng.randrange(90), rng.randrange(3)
        rate = 0.1 + 0.3 * (arm % 3 == channel) + days / 300
        return arms[arm], days, CHANNELS[channel], int(rng.random() < rate), 1 / 200

    for name, count in (("log.csv", 4000), ("later.csv", 1000)):
        header = ["arm", NUMBER, CATEGORY, "reward", "propensity"]
        write(folder / name, header, [event() for _ in range(count)])
    write(folder / "arms.csv", ["arm", "rate"], [(arm, rng.random()) for arm in arms])
    context = f"--context={NUMBER},{CATEGORY}"
    command("train", folder / "log.csv", context, "--draws=16", "--model", folder / "model.pgts")
    return folder


def show(page, folder, words):
    command(*words.format(folder).split(), "--report", folder / "report.html")
    page.goto((folder / "report.html").as_uri())


@pytest.mark.parametrize("name", COMMANDS)
def test_every_figure_shows_on_a_phone_a_desktop_and_paper(page, folder, name):
    show(page, folder, COMMANDS[name])
    assert page.locator("td").count() > 10 and page.locator(".plot").count() > 0
    assert page.locator("main img, main script").count() == 0
    assert_whole(page, folder)


def test_a_planted_wide_table_is_noticed(page, folder):
    show(page, folder, COMMANDS["inspect"])
    page.add_style_tag(content="table { min-width: 3000px } .grid { overflow: hidden }")
    assert clipped(page, 1280) and lost_in_print(page, folder / "page.pdf")


def test_a_log_with_no_clicks_gets_words_in_place_of_a_blank_chart(page, folder):
    write(folder / "silent.csv", ["arm", "reward", "propensity"], [(a, 0, 0.5) for a in "ab" * 200])
    show(page, folder, "replay {0}/silent.csv")
    assert "no reward was among the events kept" in page.locator(".warning").first.inner_text()
    assert page.locator(".plot").count() == 0 and page.locator(".empty").count() == 2


def test_a_verdict_keeps_apart_names_that_differ_at_their_ends(page, folder):
    first, second = (f"{LONG_NAMES[0]}_with_a_longer_tail_{end}" for end in "ab")
    rows = [(first, 1, 0.5), (second, 0, 0.5)] * 200
    write(folder / "long.csv", ["arm", "reward", "propensity"], rows)
    show(page, folder, f"evaluate {{0}}/long.csv --always {first} --against always:{second}")
    assert page.locator(".conclusion code").all_inner_texts() == [first, second]
    assert_whole(page, folder)


def test_a_narrow_range_and_moving_rates_get_figures_that_can_be_read(page, folder):
    rng, rows = random.Random(2), []
    for nth in range(12_000):
        arm, lat = rng.choice("ab"), 40.7 + rng.random() / 20
        rate = 0.3 if arm == "a" else 0.1 + 0.4 * (lat > 40.73) + 0.2 * (nth > 6000)
        rows.append((1_700_000_000 + 60 * nth, arm, lat, int(rng.random() < rate)))
    write(folder / "moving.csv", ["at", "arm", "lat", "reward"], rows)
    command("train", folder / "moving.csv", "--context=lat", "--time=at", "--model", folder / "m")
    show(page, folder, "inspect {0}/m --control a")
    assert {"What has changed", "By lat"} <= set(page.locator("h2").all_inner_texts())
    for plot in page.locator(".plot").all():
        for ticks in (plot.locator(axis).all_text_contents() for axis in (".ticks text", "text.y")):
            assert len(set(ticks)) == len(ticks) > 2
    assert not re.search(r"\de-\d|0\.00000", page.locator("main").inner_text())
    assert_whole(page, folder)


def test_a_fit_has_one_smallest_ess_and_traces_that_fill_their_panels(page, folder):
    show(page, folder, f"fit {{0}}/log.csv --response reward --features {CATEGORY} --draws 40")
    (worst,) = re.findall(r"at worst (\d+)\)", page.locator("main").inner_text())
    assert fact(page, "Smallest ESS").inner_text() == worst
    intercept = page.locator("figure", has_text="intercept").locator("text.y")
    assert all(float(tick) < -0.3 for tick in intercept.all_text_contents())
