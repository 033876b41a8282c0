"""The peers' players."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tasks.data import Array, Features
from tasks.still import Offer, Pay, Play, Task

WABBIT = {
    "vw-epsilon": "--epsilon 0.05",
    "vw-squarecb": "--squarecb --gamma_scale 1000",
    "vw-logistic": "--squarecb --gamma_scale 100 --loss_function logistic --link glf1",
    "vw-cover": "--cover 4 --psi 0.1 --nounif",
    "vw-regcb": "--regcbopt --mellowness 0.001",
}


def beta_player(seed: int, _task: Task) -> Play:
    """Thompson sampling that ignores every feature."""
    rng = np.random.default_rng(seed)
    counts: dict[str, list[int]] = {}

    def play(context: Features, arms: Offer, pay: Pay) -> None:
        rows = [counts.setdefault(arm, [1, 1]) for arm in arms]
        place = int(rng.beta(*np.array(rows).T).argmax())
        rows[place][1 - pay(place)] += 1

    return play


def wabbit_player(flags: str) -> Callable[[int, Task], Play]:
    """Context crossed with the arm's id and features. Numbers are standardised in advance, which
    favours it.
    """

    def make(seed: int, the_task: Task) -> Play:
        import vowpalwabbit

        model, rng = (
            vowpalwabbit.Workspace(f"--cb_explore_adf -q UA -b 22 --quiet {flags}"),
            np.random.default_rng(seed),
        )
        numbers = the_task.contexts.select_dtypes("number")
        scales = {name: (numbers[name].mean(), numbers[name].std() or 1) for name in numbers}
        known: dict[str, str] = {}
        scales["price"] = (33, 43)

        def words(features: Features) -> Iterator[str]:
            for name, value in features.items():
                if name in scales:
                    yield f"{name}:{(value - scales[name][0]) / scales[name][1]:.5f}"
                else:
                    yield from (
                        f"{name}={v}".replace(" ", "_").replace(":", "_")
                        for v in (value if isinstance(value, list) else [value])
                    )

        def play(context: Features, arms: Offer, pay: Pay) -> None:
            for arm in arms.keys() - known.keys():
                known[arm] = f"|A arm={arm} " + " ".join(words(arms[arm]))
            lines = ["shared |U " + " ".join(words(context)), *(known[arm] for arm in arms)]
            p = np.cumsum(model.predict(lines))
            place = min(int(np.searchsorted(p, rng.random() * p[-1], "right")), len(p) - 1)
            reward = pay(place)
            cost = 1 - 2 * reward if "logistic" in flags else -reward
            lines[place + 1] = (
                f"0:{cost}:{p[place] - (p[place - 1] if place else 0)} {lines[place + 1]}"
            )
            model.learn(lines)

        return play

    return make


def bayesian_player(seed: int, the_task: Task) -> Play:
    """`bayesianbandits` with a logistic learner for each arm, on standardised numbers and
    indicators. For tasks with fixed arms.
    """
    import bayesianbandits as bb
    import pandas as pd

    frame = the_task.contexts.apply(
        lambda c: (c - c.mean()) / (c.std() or 1) if pd.api.types.is_numeric_dtype(c) else c
    )
    rows = iter(pd.get_dummies(frame).assign(constant=1).to_numpy(float)[:, None])
    arms = [
        bb.Arm(k, learner=bb.BayesianGLM(alpha=1.0, link="logit"))
        for k in range(the_task.rates.shape[1])
    ]
    agent = bb.ContextualAgent(arms, bb.ThompsonSampling(), random_seed=seed)

    def play(_context: Features, _arms: Offer, pay: Pay) -> None:
        row = next(rows)
        (place,) = agent.pull(row)
        agent.select_for_update(place).update(row, np.array([float(pay(place))]))

    return play


def forest_player(seed: int, the_task: Task, trees: int = 24) -> Play:
    """Extremely randomised trees for each arm, refitted as the data grow, with a little noise on
    their mean. For tables.
    """
    import pandas as pd
    from sklearn.ensemble import ExtraTreesRegressor

    x, (rounds, count), rng = (
        pd.get_dummies(the_task.contexts).to_numpy(np.float32),
        the_task.rates.shape,
        np.random.default_rng(seed),
    )
    played: list[int] = []
    rewards: list[int] = []
    models: list[Any] = [None] * count
    sizes = [0] * count

    def scores(arm: int, start: int, end: int) -> Array:
        rows = np.flatnonzero(np.array(played[:start]) == arm)
        paid = np.array(rewards)[rows]
        if min(paid.sum(), len(rows) - paid.sum()) < 2:
            return rng.beta(paid.sum() + 1, len(rows) - paid.sum() + 1, end - start)
        if len(rows) > 1.04 * sizes[arm]:
            models[arm], sizes[arm] = (
                ExtraTreesRegressor(trees, max_features=0.5, random_state=start).fit(x[rows], paid),
                len(rows),
            )
        votes = np.array(
            [tree.tree_.predict(x[start:end]).ravel() for tree in models[arm].estimators_]
        )
        return votes.mean(0) + rng.normal(size=end - start) * (
            0.15 * votes.std(0) + 0.3 / np.sqrt(len(rows))
        )

    def play(_context: Features, _arms: Offer, pay: Pay) -> None:
        t = len(rewards)
        if t == len(played):
            played.extend(
                np.argmax(
                    [
                        scores(arm, t, min(rounds, t + max(count, 10, t // 16)))
                        for arm in range(count)
                    ],
                    0,
                ).tolist()
            )
        rewards.append(pay(played[t]))

    return play


PLAYERS: dict[str, Callable[[int, Task], Play]] = {
    "forest": forest_player,
    "beta": beta_player,
    "bayesianbandits": bayesian_player,
}
PLAYERS |= {k: wabbit_player(v) for k, v in WABBIT.items()}
