"""Names for rules. Built-in rules and plug-ins enter by the same decorator."""

import importlib
import pkgutil
import traceback
from collections.abc import Callable, Iterator, Mapping
from importlib.metadata import entry_points
from typing import Any, Generic, TypeVar

from algorithms.contract import Rule
from algorithms.parameters import Configurable, suggest
from algorithms.sources import explain

Entry = TypeVar("Entry", bound=Configurable)
Class = TypeVar("Class", bound=type)


class Registry(Mapping[str, type[Entry]], Generic[Entry]):
    """Classes by name. The first use imports the built-in packages, then the installed plug-ins."""

    def __init__(self, noun: str, base: type[Entry], packages: tuple[str, ...], group: str) -> None:
        self.noun, self.base, self._packages, self._group = noun, base, packages, group
        self._classes: dict[str, type[Entry]] = {}
        self._places: dict[str, str] = {}
        self._loaded = False

    def register(self, name: str) -> Callable[[Class], Class]:
        """A class decorator that makes the class available under `name`."""
        if not isinstance(name, str) or not name.isidentifier():
            raise ValueError(f"register takes a name of letters, digits and underscores, not {name!r}.")

        def add(cls: Any) -> Any:
            is_entry = isinstance(cls, type) and issubclass(cls, self.base)
            if not (is_entry and isinstance(getattr(cls, "family", None), str)):
                bases = (base.__name__ for base in self.base.__subclasses__() if hasattr(base, "family"))
                raise ValueError(
                    f"The {self.noun} '{name}' must be a subclass of one of: {', '.join(bases)}. In a new "
                    "family, set its `family` to the family's name."
                )
            holder = self._classes.get(name)
            # The same class may be defined again, as when a notebook's cell is run twice.
            if holder and (holder.__module__, holder.__qualname__) != (cls.__module__, cls.__qualname__):
                raise ValueError(
                    f"The {self.noun} name '{name}' is already taken by {self._places[name]}. Choose another."
                )
            cls.name = name
            caller = traceback.extract_stack(limit=2)[0]
            self._classes[name], self._places[name] = cls, f"{caller.filename}, line {caller.lineno}"
            return cls

        if not self._is_built_in(traceback.extract_stack(limit=2)[0].filename):
            self._load_built_in()  # so that a clash is the newcomer's error
        return add

    def forget(self, module: str) -> None:
        """Drop what a module registered, before it is loaded afresh."""
        self._classes = {name: cls for name, cls in self._classes.items() if cls.__module__ != module}

    def find(self, name: str) -> type[Entry]:
        """The class of that name, or a ValueError with the nearest one."""
        if name not in self:
            raise ValueError(f"There is no {self.noun} '{name}'. {suggest(name, self)}")
        return self[name]

    def _is_built_in(self, filename: str) -> bool:
        packages = map(importlib.import_module, self._packages)
        return any(filename.startswith(package.__path__[0]) for package in packages)

    def _load_built_in(self) -> None:
        for package in self._packages:
            for module in pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}."):
                importlib.import_module(module.name)

    def _all(self) -> dict[str, type[Entry]]:
        if not self._loaded:
            self._load_built_in()
            for entry in entry_points(group=self._group):
                try:
                    entry.load()
                except Exception as error:
                    raise ValueError(f"Cannot load the plug-in '{entry.value}': {explain(error)}") from error
            self._loaded = True
        return self._classes

    def __getitem__(self, name: str) -> type[Entry]:
        return self._all()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._all())

    def __len__(self) -> int:
        return len(self._all())


rules = Registry(
    "algorithm",
    Rule,
    ("algorithms.pca", "algorithms.networks", "algorithms.optimisers", "algorithms.baselines"),
    "learnbench.algorithms",
)
register = rules.register
