"""A data set for a network to learn."""

import itertools
from typing import Any, ClassVar

import numpy as np

from algorithms.contract import Rule
from algorithms.kernels.activations import ACTIVATIONS, ActivationName
from algorithms.networks.model import Network
from algorithms.optimisers.least_squares import LeastSquares
from algorithms.optimisers.residuals import too_large
from algorithms.parameters import param
from harness.families.contract import Problem
from harness.families.networks import targets
from harness.families.networks.task import NO_RESIDUALS, Hidden, NetworkTask
from harness.measuring.rows import IN_MEMORY_BYTES, numeric
from harness.measuring.task import Task

ENOUGH_ROWS = 100
"""A network problem with this many rows holds a fifth of them out."""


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
    standardize: bool = param(True, "give inputs and numeric targets zero mean and unit variance")
    init_scale: float | None = param(None, "draw all starting weights from N(0, this²)", least=0)
    shuffle: bool = param(True, "a new order in each epoch")

    def data(self, rng: np.random.Generator) -> tuple[Any, Any]:
        """Inputs with a sample in each row, and their targets."""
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
        if not isinstance(rule, LeastSquares):
            return ""
        if self.kind == "classification":
            return NO_RESIDUALS
        inputs = (self.shape() or (0, 0))[1]
        if reason := too_large(Network((max(inputs, 1), *self.layers, 1), False).size):
            return reason
        try:  # only the data show whether they are classes, and how many outputs they have
            task: Any = self.task(0)
        except Exception:  # which the problem's runs will report
            return ""
        return task.refusal(rule)

    def build(self, rng: np.random.Generator) -> Task:
        X, y = self.data(rng)
        X = numeric(X, "X")
        return self.network_task(X[:, None] if X.ndim == 1 else X, targets.encode(y, len(X), self.kind))

    def network_task(self, X: Any, y: targets.Targets, cls: type = NetworkTask, **extra: Any) -> Any:
        """The task for those data under this problem's parameters."""
        rows = len(y.values)
        extra.setdefault("held_out", rows // 5 if rows >= ENOUGH_ROWS else 0)
        names = "activation", "weight_decay", "standardize", "init_scale", "shuffle"
        return cls(X, y, self.layers, **{name: getattr(self, name) for name in names}, **extra)
