"""Regret on a carousel and on a layout, and the time to choose a layout's page.

    python benchmarks/whole_pages.py carousel --players pgts slots vw-ccb
    python benchmarks/whole_pages.py carousel --repeat 1 --players pgts slots
    python benchmarks/whole_pages.py layout --players pgts listed by-factor vw-slates
    python benchmarks/whole_pages.py ten-by-ten --players pgts by-factor
    python benchmarks/whole_pages.py speed

The worlds are those of tasks/pages.py, and all players meet the same ones. `slots`,
`listed` and `by-factor` use nothing that earlier releases lack, so they run with those too.
"""

import argparse
import importlib
import itertools
import os
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

os.environ.update(RAYON_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
from scipy.special import expit
from tasks import pages as worlds

import pgts

Play = Callable[..., None]
Context = dict[str, str]
Factors = dict[str, list[str]]
TEN_BY_TEN = {f"f{f}": [f"o{f}.{option}" for option in range(10)] for f in range(10)}

# Vowpal Wabbit plays with each of these, and its best mean is the one to quote.
VW_SETTINGS = [
    f"{exploring} -l {rate}"
    for exploring in (
        "--epsilon 0.05",
        "--squarecb --gamma_scale 10",
        "--squarecb --gamma_scale 100",
    )
    for rate in (0.005, 0.05)
]


def ten_by_ten(seed: int, play: Play, rounds: int = 100_000) -> float:
    """As `layout`, with 10^10 pages. Its pairs share no factor, so the best page is known."""
    rng = np.random.default_rng(6000 + seed)
    alone = rng.normal(0, 0.15, (10, 10)) + rng.normal(0, 0.1, (3, 10, 10))
    pairs = rng.permutation(10)[:4].reshape(2, 2)
    together, best = rng.normal(0, 0.25, (2, 10, 10)), alone.max(2).sum(1)
    for (a, b), cells in zip(pairs, together, strict=True):
        both = alone[:, a, :, None] + alone[:, b, None, :] + cells
        best += both.max((1, 2)) - alone[:, [a, b]].max(2).sum(1)
    scores = np.zeros(rounds)
    audiences, uniforms = rng.integers(3, size=rounds), rng.random(rounds)

    def pay(at: int, page: dict[str, str]) -> int:
        options = np.array([TEN_BY_TEN[name].index(page[name]) for name in TEN_BY_TEN])
        scores[at] = alone[audiences[at], range(10), options].sum()
        scores[at] += together[[0, 1], *options[pairs].T].sum()
        return int(uniforms[at] < expit(scores[at] - 4.5))

    for at, audience in enumerate(audiences):
        play({"audience": worlds.AUDIENCES[audience]}, TEN_BY_TEN, partial(pay, at))
    return float((expit(best[audiences] - 4.5) - expit(scores - 4.5)).sum())


def ranking(seed: int) -> Play:
    bandit = pgts.Bandit(seed)

    def play(context: Context, arms: Any, k: int, pay: Any) -> None:
        page = bandit.choose(arms, context, k=k)
        bandit.learn(page, pay([slot.arm for slot in page.ranking]))

    return play


def slots(seed: int) -> Play:
    """It learns every slot's click, and nothing of the slots above it."""
    bandit = pgts.Bandit(seed)

    def play(context: Context, arms: Any, k: int, pay: Any) -> None:
        ids = [slot.arm for slot in bandit.choose(arms, context, k=k).ranking]
        for slot, (arm, click) in enumerate(zip(ids, pay(ids), strict=True)):
            bandit.observe(arm, arms[arm], context, successes=click, slot=slot)

    return play


def layout(seed: int) -> Play:
    bandit, made = pgts.Bandit(seed), list[Any]()

    def play(context: Context, factors: Factors, pay: Any) -> None:
        made[:] = made or [pgts.Layout(factors)]
        page = bandit.choose(made[0], context)
        bandit.learn(page, pay(page.options))

    return play


def listed(seed: int) -> Play:
    """Every page is an arm, with its options as features."""
    bandit, made = pgts.Bandit(seed), list[Any]()

    def play(context: Context, factors: Factors, pay: Any) -> None:
        if not made:
            pages = [
                dict(zip(factors, page, strict=True))
                for page in itertools.product(*factors.values())
            ]
            made.extend([pages, pgts.Catalog(dict(enumerate(pages)))])
        decision = bandit.choose(made[1], context)
        bandit.learn(decision, pay(made[0][int(decision.arm)]))

    return play


def by_factor(seed: int) -> Play:
    """Each factor has a bandit of its own, and all learn the page's click."""
    bandits = [pgts.Bandit(100 * seed + factor) for factor in range(10)]

    def play(context: Context, factors: Factors, pay: Any) -> None:
        chosen = [bandits[at].choose(ids, context) for at, ids in enumerate(factors.values())]
        click = pay({name: one.arm for name, one in zip(factors, chosen, strict=True)})
        for bandit, decision in zip(bandits, chosen, strict=False):
            bandit.learn(decision, click)

    return play


def workspace(reduction: str, seed: int, settings: str) -> Any:
    vw = importlib.import_module("vowpalwabbit")
    return vw.Workspace(f"{reduction} {settings} --random_seed {seed} --quiet")


def conditional_bandit(seed: int, settings: str) -> Play:
    """Vowpal Wabbit samples each slot, and lists the chosen action first."""
    vw = workspace("--ccb_explore_adf -q UA", seed, settings)

    def play(context: Context, arms: Any, k: int, pay: Any) -> None:
        ids, lines = list(arms), [f"ccb shared |U {context['audience']}"]
        lines += [f"ccb action |A id{arm} {arms[arm]['topic']}" for arm in ids]
        chosen = [slot[0] for slot in vw.predict(lines + ["ccb slot |"] * k)]
        clicks = pay([ids[arm] for arm, _ in chosen])
        shown = zip(chosen, clicks, strict=True)
        vw.learn(lines + [f"ccb slot {arm}:{-click}:{p} |" for (arm, p), click in shown])

    return play


def slates(seed: int, settings: str) -> Play:
    vw = workspace("--slates -q UA", seed, settings)

    def play(context: Context, factors: Factors, pay: Any) -> None:
        who = f"|U {context['audience']}"
        lines = [
            f"slates action {f} |A {id}" for f, ids in enumerate(factors.values()) for id in ids
        ]
        asked = [f"slates shared {who}", *lines] + ["slates slot |"] * len(factors)
        chosen = [slot[0] for slot in vw.predict(asked)]
        click = pay(
            {name: factors[name][at] for name, (at, _) in zip(factors, chosen, strict=True)}
        )
        labels = [f"slates slot {at}:{p} |" for at, p in chosen]
        vw.learn([f"slates shared {-click} {who}", *lines, *labels])

    return play


def speed() -> None:
    """Both bandits have learnt, so that the layout has found its pairs."""
    pages, plain = pgts.Bandit(1), pgts.Bandit(1)
    factors, arms = pgts.Layout(TEN_BY_TEN), pgts.Catalog(range(100))

    def play(context: Context, _: Factors, pay: Any) -> None:
        page = pages.choose(factors, context)
        pages.learn(page, click := pay(page.options))
        plain.learn(plain.choose(arms, context), click)

    ten_by_ten(0, play)
    calls = [
        partial(bandit.choose, offer, {"audience": "new"})
        for bandit, offer in ((pages, factors), (plain, arms))
    ]
    ours, theirs = (1e3 * min(timeit.repeat(call, number=1000, repeat=30)) for call in calls)
    print(f"10 × 10: {ours:.1f} µs; 100 plain arms: {theirs:.1f} µs; {ours / theirs:.1f} times")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", choices=["carousel", "layout", "ten-by-ten", "speed"])
    parser.add_argument("--players", nargs="+", default=["pgts"])
    parser.add_argument("--seeds", type=int, default=12)
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--repeat", type=float, default=0.35)
    options = parser.parse_args()
    if options.task == "speed":
        return speed()
    carousel = partial(worlds.carousel, repeat=options.repeat)
    tasks: dict[str, Any] = {"carousel": carousel, "layout": worlds.layout}
    world = tasks.get(options.task, ten_by_ten)
    ours = ranking if options.task == "carousel" else layout
    players: dict[str, Callable[[int], Play]]
    players = {"pgts": ours, "slots": slots, "listed": listed, "by-factor": by_factor}
    for settings in VW_SETTINGS:
        players[f"vw-ccb {settings}"] = partial(conditional_bandit, settings=settings)
        players[f"vw-slates {settings}"] = partial(slates, settings=settings)
    length = {"rounds": options.rounds} if options.rounds else {}
    for name in (name for name in players if name.split()[0] in options.players):
        lost = np.array(
            [world(seed, players[name](seed), **length) for seed in range(options.seeds)]
        )
        error = lost.std() / np.sqrt(max(len(lost) - 1, 1))
        print(
            f"{name}: {lost.mean():.0f} ± {error:.0f}; by seed {lost.round().tolist()}", flush=True
        )


if __name__ == "__main__":
    main()
