"""Short working rules for users to start from: one for each family, and for each built-in base."""

import keyword
import re
import string
import sys
from pathlib import Path

from algorithms.parameters import suggest
from algorithms.registry import rules
from harness.families.family import PACKAGES, Family, built_in, families


def _templates() -> dict[str, tuple[Family, str]]:
    """By a family's name, or a base's. Each text file of a built-in family starts a rule on some base."""
    found = {name: (family, family.template) for name, family in families().items()}
    for package, family in zip(PACKAGES, built_in().values(), strict=True):
        for path in sorted(Path(sys.modules[package].__path__[0]).glob("*.txt")):
            text = path.read_text(encoding="utf-8")
            found |= dict.fromkeys(re.findall(r"^class \w+\((\w+)\)", text, re.MULTILINE), (family, text))
    return found


def find_template(kind: str) -> tuple[Family, str]:
    """The template of a family or a base, with its family. PerLayer may be typed as per_layer."""
    known = _templates()
    able = [name for name, (_, text) in known.items() if text]
    if kind in known and kind not in able:
        raise ValueError(f"The family '{kind}' has no rule to start from. These have: {', '.join(able)}.")
    for name in able:
        if kind == name or (kind not in known and re.sub("[-_]", "", kind).lower() == name.lower()):
            return known[name]
    raise ValueError(f"There is no family or base '{kind}'. {suggest(kind, able)}")


def write_rule(kind: str, file: Path) -> str:
    """Write a family's or a base's rule to a new file, and give the name that it is registered under."""
    template, name = find_template(kind)[1], file.stem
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
