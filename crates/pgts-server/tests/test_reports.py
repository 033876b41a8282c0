"""The commands' reports, in a browser. They share their look with the dashboard."""

import csv
import random

import pytest
from browser import HTML, LONG_NAMES, assert_whole, clipped, lost_in_print, new_browser, new_page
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
