"""Suites: a sweep written down as TOML. The built-in ones are the files in this folder."""

import json
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from algorithms.parameters import suggest
from harness.names import matched

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Suite:
    """A suite's keys. Those left as None take `harness.run`'s defaults."""

    algorithms: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    plugins: list[str] = field(default_factory=list)
    data: list[dict[str, Any]] = field(default_factory=list)
    """Each has a `file`, and any keywords of `harness.Data`."""
    seeds: int | list[int] | Literal["auto"] | None = None
    seed_flops: float | None = None
    epochs: float | None = None
    seconds: float | None = None
    checkpoints: int | list[float] | None = None
    timeout: float | None = None
    by: str | None = None
    at: str | None = None
    names: dict[str, str] = field(default_factory=dict)
    """Display names by spec. Those of rules and problems that are not run are ignored."""

    def settings(self) -> dict[str, Any]:
        """The keywords for `harness.run` that the suite sets."""
        names = ("seeds", "seed_flops", "epochs", "seconds", "checkpoints", "timeout", "by", "at")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def all_problems(self) -> list[Any]:
        """The specs, and the data files, read."""
        from harness.families.data import Data

        problems: list[Any] = list(self.problems)
        for entry in self.data:
            options = {key: value for key, value in entry.items() if key != "file"}
            for key in options.keys() - (Data.__kwdefaults__ or {}).keys():
                raise ValueError(f"[[data]] has no key '{key}'. {suggest(key, Data.__kwdefaults__ or {})}")
            problems.append(Data(entry["file"], **options))
        return problems

    def to_toml(self) -> str:
        """The text of a suite file."""
        values = {
            each.name: getattr(self, each.name) for each in fields(self) if each.name not in ("data", "names")
        }
        lines = _assignments({key: value for key, value in values.items() if value not in (None, [])})
        if self.names:
            quoted = {json.dumps(spec, ensure_ascii=False): name for spec, name in self.names.items()}
            lines += ["", "[names]", *_assignments(quoted)]
        for entry in self.data:
            lines += ["", "[[data]]", *_assignments(entry)]
        return "\n".join(lines) + "\n"


def _assignments(values: dict[str, Any]) -> list[str]:
    return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items()]


def moved(entry: dict[str, Any], path: Callable[[str], str]) -> dict[str, Any]:
    """A [[data]] table with other paths to its files. A data set of OpenML has none."""
    files = {key: entry[key] for key in ("file", "validation", "test") if isinstance(entry.get(key), str)}
    return entry | {key: path(file) for key, file in files.items() if not file.startswith("openml:")}


def built_in() -> dict[str, Path]:
    """The built-in suites' files, by name."""
    return {path.stem: path for path in sorted(_HERE.glob("*.toml"))}


def read_suite(name: str) -> Suite:
    """A built-in suite, or the one in a file. Paths in a file are relative to it."""
    path = built_in().get(name) or Path(name).expanduser()
    if not path.is_file():
        raise ValueError(f"There is no suite or file '{name}'. {suggest(name, built_in())}")
    try:
        values: Any = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        repr(values)  # as an error may have to
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"'{name}' is not a TOML file in UTF-8: {error}.") from None
    except RecursionError:
        raise ValueError(f"'{name}' nests lists or tables more deeply than any suite does.") from None
    known = [each.name for each in fields(Suite)]
    for key in values.keys() - set(known):
        raise ValueError(f"'{name}' has an unknown key '{key}'. {suggest(key, known)}")
    for key, kind in (("algorithms", str), ("problems", str), ("plugins", str), ("data", dict)):
        items = values.get(key, [])
        values[key] = items if isinstance(items, list) else [items]
        if not all(isinstance(item, kind) for item in values[key]):
            form = "a list of quoted text" if kind is str else "written as [[data]] tables"
            raise ValueError(f"In '{name}', {key} must be {form}.")
    if not all(isinstance(entry.get("file"), str) for entry in values["data"]):
        raise ValueError(f"In '{name}', each [[data]] table needs a file.")
    matched(values.get("names", {}), ())  # which checks them
    values["plugins"] = [str(path.parent / Path(plugin).expanduser()) for plugin in values["plugins"]]
    values["data"] = [
        moved(x, lambda file: str(path.parent / Path(file).expanduser())) for x in values["data"]
    ]
    return Suite(**values)
