"""A data set for a network to learn."""

import contextlib
import copy
import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from algorithms.contract import Rule
from algorithms.kernels.activations import ACTIVATIONS, ActivationName
from algorithms.networks.model import Network, Precision
from algorithms.optimisers.least_squares import LeastSquares
from algorithms.optimisers.residuals import too_large
from algorithms.parameters import param, suggest
from algorithms.sources import is_own
from harness.families.contract import Problem
from harness.families.networks import targets
from harness.families.networks.splits import Splits, examples, pooling, split
from harness.families.networks.task import Hidden, NetworkTask, precision_refusal
from harness.measuring.rows import IN_MEMORY_BYTES
from harness.measuring.task import Task

_COSTLY_STEP = 5e9  # flops. A default budget of such steps takes minutes, for each seed
_SPLITS = ("train", "validation", "test")


def hidden_units(default: Hidden) -> Any:
    """Declare a problem's hidden layers."""
    return param(default, "hidden units; (8,8) is two layers, and 0 is a linear model", least=0)


class NetworkProblem(Problem):
    """Train a network to give targets from inputs."""

    family = "network"
    epochs = 400
    kind: ClassVar[targets.Kind | None] = None
    """Regression or classification, where the targets' type should not decide."""

    hidden: Hidden = hidden_units(8)
    activation: ActivationName = param("tanh", f"the hidden units' function: {', '.join(ACTIVATIONS)}")
    weight_decay: float = param(0.0, "λ: the training loss holds ½λ‖W‖², without the biases", least=0)
    precision: Precision = param("float64", "or float32, for rules that learn from batches", gives_way=True)
    standardize: bool = param(True, "give inputs and numeric targets zero mean and unit variance")
    init_scale: float | None = param(None, "draw all starting weights from N(0, this²)", least=0)
    shuffle: bool = param(True, "a new order in each epoch")
    nested: bool = param(False, "for tuning: hold out a fifth of the training rows instead", gives_way=True)

    def data(self, rng: np.random.Generator) -> Any:
        """(X, y): inputs with a sample in each row, and their targets.

        Or your own splits, as {"train": (X, y), "validation": …, "test": …}. Each of the last two is
        a pair, or a share of the rows of "train", or left out for the usual share. With "train" alone,
        nothing is held out.
        """
        raise NotImplementedError

    def __post_init__(self) -> None:
        if isinstance(self.hidden, tuple | list):
            object.__setattr__(
                self, "hidden", self.hidden[0] if len(self.hidden) == 1 else tuple(self.hidden)
            )
        super().__post_init__()
        if 0 in self.layers:
            raise ValueError(f"{self.name}: a hidden layer needs units. For no hidden layer, use hidden=0.")

    @property
    def layers(self) -> tuple[int, ...]:
        """The hidden layers' sizes."""
        return self.hidden if isinstance(self.hidden, tuple) else (self.hidden,) if self.hidden else ()

    @property
    def _precision(self) -> Precision:
        return self._shared("precision") or "float64"

    def memory(self) -> float:
        rows, n = self.shape() or (0, 0)
        outputs = getattr(self, "outputs", 1)
        weights = sum((below + 1) * above for below, above in itertools.pairwise((n, *self.layers, outputs)))
        return (
            self._data_bytes()
            + 2 * min(8 * rows * n, IN_MEMORY_BYTES)
            + 8 * (40 * weights + 4 * rows * outputs)
        )

    def refusal(self, rule: Rule) -> str:
        if not isinstance(rule, LeastSquares) or self._precision != "float64":
            return precision_refusal(rule, self._precision)
        inputs = (self.shape() or (0, 0))[1]
        if reason := too_large(Network((max(inputs, 1), *self.layers, 1), False).size):
            return reason
        try:  # only the data show how many outputs they have
            task: Any = self.task(0)
        except Exception:  # which the problem's runs will report
            return ""
        step_flops = task.rows * task.network.sizes[-1] * task.network.size**2
        is_costly = task.network.classify and step_flops > _COSTLY_STEP and not getattr(rule, "iterations", 1)
        advice = f"Each step takes {step_flops:.0e} flops, so limit them, as in {rule.name}[iterations=20]."
        return task.refusal(rule) or (advice if is_costly else "")

    def for_tuning(self, by: str | None) -> Problem:
        """Where seeds share their rows and deal them anew, one's validation rows are another's test rows.

        A user's problem may share them without saying so, as when it reads a file.
        """
        family = self.declared_family()
        is_held_out = (by or self.ranked_by) in (family.validation_error, *family.test_errors)
        draws_rows, task = self.seeded and is_own(type(self).__module__), None
        if is_held_out and not draws_rows and self._shared("nested") is False:
            with contextlib.suppress(Exception):  # its runs will say why
                task = self.task(0)
        if not getattr(task, "deals_held_out_rows", False):
            return self
        problem = copy.copy(self)
        vars(problem)["nested"] = True
        vars(problem)["spec"] = Problem.spec.func(problem)  # type: ignore[attr-defined]
        return problem

    def build(self, rng: np.random.Generator) -> Task:
        given = self.data(rng)
        parts: dict[str, Any] = dict(given) if isinstance(given, Mapping) else {"train": given}
        for name in parts.keys() - set(_SPLITS):
            raise ValueError(f"{self.name}.data gives the split '{name}'. {suggest(str(name), _SPLITS)}")
        try:
            X, y = parts.pop("train", None)
        except (TypeError, ValueError):
            raise ValueError(
                f"{self.name}.data must return (X, y), or a dict with that as 'train'."
            ) from None
        if isinstance(given, Mapping) and not parts:
            parts = {"validation": 0, "test": 0}
        return self.network_task(split(examples(X, y, self.kind), **parts))

    def network_task(self, splits: Splits, cls: type = NetworkTask, **extra: Any) -> Any:
        """The task for those data under this problem's parameters."""
        if self._shared("nested"):
            splits = replace(pooling(splits.train, len(splits.train) // 5), encoding=splits.encoding)
        names = "activation", "weight_decay", "standardize", "init_scale", "shuffle"
        settings = {name: getattr(self, name) for name in names} | {"precision": self._precision}
        return cls(splits, self.layers, **settings | extra)
