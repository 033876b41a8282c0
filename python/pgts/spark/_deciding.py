"""Deciding for a piece of a partition."""

import re
from typing import Any

from pgts import _campaign
from pgts._bandit import Bandit
from pgts._campaign import Plan


def run(bandit: Bandit, piece: Any, plan: Plan) -> tuple[Any, str]:
    """An error names its row by the key, since a place in a partition tells nothing."""
    try:
        return _campaign.run(bandit, piece, plan)
    except ValueError as error:
        if (found := re.match(r"row (\d+)(: .*)", str(error), re.S)) is None:
            raise
        key = piece[plan.options.id][int(found[1])].as_py()
        raise ValueError(f"the row whose {plan.options.id} is {key!r}{found[2]}") from None
