"""What a problem is: typed parameters, and data or an objective made from a seed."""

import itertools
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from algorithms.contract import Array, Optimiser, Rule
from algorithms.parameters import Configurable, param
from algorithms.registry import Registry
from harness.measuring import targets
from harness.measuring.network_task import Hidden, NetworkTask, ObjectiveTask
from harness.measuring.pca_task import PCATask, check_components
from harness.measuring.rows import IN_MEMORY_BYTES, Rows, numeric
from harness.measuring.task import Task, random

ENOUGH_ROWS = 100
"""A network problem with this many rows holds a fifth of them out."""


def target_error(default: float) -> Any:
    """Declare a problem's target."""
    return param(default, "the error at which a run has converged", least=0)


def hidden_units(default: Hidden) -> Any:
    """Declare a problem's hidden layers."""
    return param(default, "hidden units; (8,8) is two layers", least=1)


class Problem(Configurable):
    """What all problems share. Subclass `PCAProblem`, `NetworkProblem` or `ObjectiveProblem`."""

    family: ClassVar[str]
    epochs: ClassVar[float] = 100
    """The budget where none is given."""
    seeded: ClassVar[bool] = True
    """False where every seed gets the same data, which are then prepared once."""

    target: float = target_error(1e-3)

    def shape(self) -> tuple[int, int] | None:
        """Rows and columns, where they are known without making the data, for checks before a sweep."""
        return None

    def memory(self) -> float:
        """Roughly the bytes that a run needs."""
        return 0

    def accepts(self, rule: Rule) -> bool:
        """Whether the rule can be run on this problem."""
        return rule.family == self.family

    def task(self, seed: int) -> Task:
        """The problem, ready to be learned."""
        task = self.build(random(seed if self.seeded else 0, "data"))
        task.target = self.target
        return task

    def build(self, rng: np.random.Generator) -> Task:
        raise NotImplementedError

    def _data_bytes(self) -> float:
        """Of the data as made, and a working copy."""
        rows, n = self.shape() or (0, 0)
        return 8 * rows * (2 * n + 2)


class PCAProblem(Problem):
    """Find the leading principal components of a data set."""

    family = "pca"
    image: ClassVar[tuple[int, int] | None] = None
    """Height and width, where each row is a picture."""

    components: int = param(5, "principal components to find", least=1)
    shuffle: bool = param(True, "a new order in each epoch")

    def data(self, rng: np.random.Generator) -> Any:
        """A matrix with a sample in each row."""
        raise NotImplementedError

    def validate(self) -> None:
        if shape := self.shape():
            check_components(self.components, shape[1])

    def memory(self) -> float:
        rows, n = self.shape() or (0, 0)
        rank = min(rows, n)
        return self._data_bytes() + 8 * (4 * rank**2 + 2 * rank * n + 8 * self.components * n)

    def build(self, rng: np.random.Generator) -> Task:
        data = Rows(numeric(self.data(rng), "X")).normalise(center=True, scale=False)
        return PCATask(data, self.components, self.shuffle, self.image)


class NetworkProblem(Problem):
    """Train a network to give targets from inputs."""

    family = "network"
    epochs = 400
    kind: ClassVar[targets.Kind | None] = None
    """Regression or classification, where the targets' type should not decide."""

    hidden: Hidden = hidden_units(8)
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

    @property
    def layers(self) -> tuple[int, ...]:
        """The hidden layers' sizes."""
        return self.hidden if isinstance(self.hidden, tuple) else (self.hidden,)

    def memory(self) -> float:
        rows, n = self.shape() or (0, 0)
        outputs = getattr(self, "outputs", 1)
        weights = sum((below + 1) * above for below, above in itertools.pairwise((n, *self.layers, outputs)))
        return (
            self._data_bytes()
            + 2 * min(8 * rows * n, IN_MEMORY_BYTES)
            + 8 * (40 * weights + 4 * rows * outputs)
        )

    def build(self, rng: np.random.Generator) -> Task:
        X, y = self.data(rng)
        X = numeric(X, "X")
        return self.network_task(X[:, None] if X.ndim == 1 else X, targets.encode(y, len(X), self.kind))

    def network_task(self, X: Any, y: targets.Targets, cls: type = NetworkTask, **extra: Any) -> Any:
        """The task for those data under this problem's parameters."""
        rows = len(y.values)
        extra.setdefault("held_out", rows // 5 if rows >= ENOUGH_ROWS else 0)
        settings = {"standardize": self.standardize, "init_scale": self.init_scale, "shuffle": self.shuffle}
        return cls(X, y, self.layers, **settings, **extra)


class ObjectiveProblem(Problem):
    """Minimise a differentiable function, with any batch optimiser. An epoch is one evaluation."""

    family = "objective"
    epochs = 2000
    minimum: ClassVar[float] = 0.0
    """The least value, from which `loss` is measured."""

    target: float = target_error(1e-8)

    def start(self, rng: np.random.Generator) -> Any:
        """The starting point, a vector."""
        raise NotImplementedError

    def objective(self) -> Callable[[Array], tuple[float, Array]]:
        """A function, plain or `@njit`, from a point to the value and gradient there."""
        raise NotImplementedError

    def flops(self) -> float | None:
        """The flops of one evaluation, where they are known."""
        return None

    def accepts(self, rule: Rule) -> bool:
        return isinstance(rule, Optimiser)

    def build(self, rng: np.random.Generator) -> Task:
        start = np.array(self.start(rng), np.float64).ravel()
        return ObjectiveTask(self.objective(), start, self.minimum, self.flops())


problems = Registry("problem", Problem, ("harness.problems.catalogue",), "learnbench.problems")
register = problems.register
