"""The engine's warnings may advise command-line flags. Here those become keyword arguments."""

import re

# Text in backticks is the user's own, and is matched only to be kept.
_FLAG = re.compile(r"`[^`]*`|(?<!\S)--(?P<name>[a-z][a-z-]+)")


def python_terms(message: str) -> str:
    return _FLAG.sub(
        lambda flag: f"{flag['name'].replace('-', '_')}=" if flag["name"] else flag[0], message
    )
