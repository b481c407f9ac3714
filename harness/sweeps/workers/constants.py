"""The constants of a user's modules as this process holds them.

A worker imports those modules afresh. If a file has been edited since it was imported here, or one of its
constants has been set from outside, the worker would measure something other than what was asked for.
"""

import re
import sys
from collections import Counter
from typing import Any

from algorithms.sources import Files, is_users

Constants = dict[tuple[str, str], str]
"""The repr of each, by module and name."""

_EMPTY = ("[]", "{}")  # something that is filled as the rule runs


def _is_plain(value: Any, depth: int = 3) -> bool:
    if isinstance(value, tuple | list | dict):
        items = value.items() if isinstance(value, dict) else value
        return depth > 0 and len(value) <= 1000 and all(_is_plain(item, depth - 1) for item in items)
    return isinstance(value, int | float | complex | str)


def constants_of(files: Files) -> Constants:
    """The numbers and text, and containers of them, that the users' modules among these hold and use."""
    users = {name: source for name, (path, source) in files.items() if is_users(path)}
    mentions = Counter(re.findall(r"\w+", b" ".join(users.values()).decode(errors="replace")))
    found: Constants = {}
    for module in users.keys() & sys.modules.keys():
        for name, value in vars(sys.modules[module]).items():
            if isinstance(value, type) and value.__module__ == module:
                members = {f"{name}.{key}": each for key, each in vars(value).items() if mentions[key]}
            else:
                members = {name: value} if mentions[name] > 1 else {}  # once is only its definition
            found |= {
                (module, key): repr(each)
                for key, each in members.items()
                if "__" not in key and _is_plain(each)
            }
    return found


def check_constants(expected: Constants, fresh: Constants) -> None:
    """In a worker: refuse to go on where a fresh import differs from what the sweep's own process holds."""
    for key in sorted(expected.keys() & fresh.keys()):
        if expected[key] != fresh[key] and fresh[key] not in _EMPTY:
            raise RuntimeError(
                f"{key[1]} is {expected[key]} where the sweep was started, but {fresh[key]} when its file is "
                "imported afresh. Reload the file if it was edited. To vary a value, make it a parameter."
            )
