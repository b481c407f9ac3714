"""Short working rules for users to start from: each family's template."""

import keyword
import string
import sys
from pathlib import Path

from algorithms.registry import rules
from harness.families.family import families, find


def write_rule(family: str, file: Path) -> str:
    """Write the family's rule to a new file, and give the name that it is registered under."""
    if not (template := find(family).template):
        able = ", ".join(name for name, each in families().items() if each.template)
        raise ValueError(f"The family '{family}' has no rule to start from. These have: {able}.")
    name = file.stem
    if file.suffix != ".py" or not name.isidentifier() or keyword.iskeyword(name):
        raise ValueError(
            f"'{file.name}' cannot name a rule. Use letters, digits and underscores, starting with a letter "
            "and not a Python keyword, and then .py, as in my_rule.py."
        )
    if name in rules:
        raise ValueError(
            f"The algorithm name '{name}' is already taken. Choose another, such as my_{name}.py."
        )
    if name in sys.stdlib_module_names or name in sys.modules:
        raise ValueError(f"{file.name} would hide the module {name}. Choose another, such as my_{name}.py.")
    text = string.Template(template).safe_substitute(name=name)
    path = file.expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as out:
            out.write(text)
    except FileExistsError:
        raise ValueError(f"{file} already exists, and is left as it is. Choose another name.") from None
    return name
