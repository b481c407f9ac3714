"""What an algorithm is: typed parameters, explicit state, and start, advance and read-out.

The harness owns the loop, the clock, the order of the data and the truth. `start` and `advance` are on
the clock; the other methods are not, and must leave the course of learning unchanged. Advancing in many
short steps gives the same weights as one long step.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from algorithms.arrays import Array as Array
from algorithms.parameters import Configurable, param

if TYPE_CHECKING:
    from algorithms.networks.model import Network
    from algorithms.optimisers.objective import Objective


@dataclass(frozen=True, slots=True)
class Setup:
    """What a rule is told before it starts."""

    weights: Array
    """The starting weights, the rule's own copy: m×n for PCA, otherwise one flat vector."""
    samples: int
    """The samples in one epoch."""
    seed: int = 0
    """For any random numbers of the rule's own."""
    seen: int = field(default=0, kw_only=True)
    variances: Array | None = field(default=None, kw_only=True)
    """After a warm start on `seen` samples, their mean square along each row of `weights`."""
    network: Network | None = None
    """The architecture, on a network problem."""
    frozen: int = 0
    """For a rule that grows: this many leading rows of `weights` are finished, and must not change."""
    epochs: float | None = None
    """The budget, if the rule is one-shot or `needs_budget`. Otherwise a short run starts a long one."""


class CodePath(NamedTuple):
    """What runs a formula."""

    name: str = ""
    """ "vector", "numba" or "numpy"; empty for a rule that is no formula."""
    reason: str = ""
    """What kept it off the faster paths."""
    uncounted: str = ""
    """Why it has no count of flops, if it has none."""


class Rule(Configurable):
    """What all algorithms share. Subclass `PCARule`, `NetworkRule` or `Optimiser`."""

    family: ClassVar[str]
    one_shot: ClassVar[bool] = False
    """It cannot stop and go on: `advance` is called once, with all the data. Its curve comes from reruns."""
    baseline: ClassVar[bool] = False
    """A library routine, run only where it is named."""
    requires: ClassVar[tuple[str, ...]] = ()
    """Modules that the rule imports when it runs. The harness imports them first, off the clock."""

    @property
    def steps(self) -> str:
        """How its steps are set: adaptive, plain, published, constant or decaying; empty with no schedule."""
        return ""

    @property
    def has_safeguards(self) -> bool:
        """Whether the safeguards may change its weights and state."""
        return False

    @property
    def needs_budget(self) -> bool:
        """Whether its steps depend on `Setup.epochs`, as cosine ones do. It then takes no time limit."""
        return False

    def search_space(self) -> dict[str, Any]:
        """Where `learnbench tune` looks, by parameter, as `param`'s `search` gives it."""
        return {name: declared.search for name, declared in self.parameters().items() if declared.search}

    def start(self, setup: Setup) -> Any:
        """The state before any learning. By default it is just the weights."""
        return setup.weights

    def weights(self, state: Any) -> Array:
        """The weights, shaped as `setup.weights`. The harness copies them."""
        return state

    def finished(self, state: Any) -> bool:
        """Whether further work would change nothing, so that the run may end within its budget."""
        return False

    def diagnostics(self, state: Any) -> dict[str, float]:
        """Numbers from inside the rule, recorded at each checkpoint as columns of their own."""
        return {}

    def code_path(self, state: Any) -> CodePath:
        """What runs the rule in this state, which may depend on its size."""
        return CodePath()

    def flush(self, state: Any) -> float | None:
        """As the budget ends, learn from samples that wait for a full batch. It is timed as `advance` is."""
        return 0

    def passes(self, state: Any) -> float:
        """For a one-shot rule, the epochs that it spent."""
        return 1.0

    def holds_all_data(self, rows: int, inputs: int) -> bool:
        """Whether it takes such a table all at once, where its rivals learn online. Reports set it apart."""
        return False


class StreamRule(Rule):
    """Learns from a stream of samples, in a family of a user's own. Set `family` to that family's name."""

    def advance(self, state: Any, *arrays: Array) -> float | None:
        """As `PCARule.advance`, with matching rows of each array that the task feeds."""
        raise NotImplementedError


class PCARule(Rule):
    """Learns principal components from a stream of centred samples."""

    family = "pca"
    ordered: ClassVar[bool] = True
    """True if row i tends to eigenvector i; False if the rows only span the principal subspace."""
    takes_row_numbers: ClassVar[bool] = False
    """On a finite data set, `advance` then also gets each row's number in it, so that it can keep results."""
    grows: ClassVar[bool] = False
    """It can add components to a finished fit, and so honours `setup.frozen`."""
    default_spare: ClassVar[int] = 0
    """What `spare` is if none is given."""

    warm_start: int | None = param(
        None, "start from exact PCA of this many samples, which are charged", least=0, gives_way=True
    )
    spare: int | None = param(
        None, "learn this many more components than are scored", least=0, gives_way=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.one_shot and (self.warm_samples or self.spare_rows):
            raise ValueError(f"{self.name} takes all its samples at once, so has no warm_start or spare.")

    @property
    def warm_samples(self) -> int:
        """Those of its warm start."""
        return self._shared("warm_start") or 0

    @property
    def spare_rows(self) -> int:
        """Those that it learns beyond the scored ones, if the inputs allow."""
        spare = self._shared("spare")
        return self.default_spare if spare is None else spare

    def variances(self, state: Any) -> Array | None:
        """Its own estimate of the mean square along each row of its weights, if it keeps one."""
        return None

    def holds_all_data(self, rows: int, inputs: int) -> bool:
        return self.one_shot

    def advance(self, state: Any, X: Array) -> float | None:
        """Learn from each row of X in turn, and return the flops executed, or None if uncounted.

        X is C-contiguous, may only be read, and is valid only during the call. It may hold part of an
        epoch, or many epochs.
        """
        raise NotImplementedError


class NetworkRule(Rule):
    """Trains a network from a stream of samples."""

    family = "network"

    def advance(self, state: Any, X: Array, T: Array) -> float | None:
        """As `PCARule.advance`, with the rows' targets T, which are one-hot for classification."""
        raise NotImplementedError


class Optimiser(Rule):
    """Minimises any objective that gives loss and gradient, a network's among them."""

    family = "network"

    def advance(self, state: Any, objective: Objective, evaluations: int) -> float | None:
        """Do as many whole iterations as `evaluations` further calls of the objective allow.

        Return the optimiser's own flops, or None if uncounted. The harness counts the calls, adds their
        flops, and offers unspent calls again.
        """
        raise NotImplementedError


class Solver(Optimiser):
    """An optimiser that owns its loop, as a library's routine does."""

    def solve(
        self, objective: Callable[[Any], tuple[float, Array]], w: Any, report: Callable[..., None]
    ) -> Any:
        """Minimise `objective(w) -> (value, gradient)` from w, and call `report(w)` at each iterate.

        When the budget is spent, the objective raises an exception that ends the call. The last point may
        be returned instead of reported. `w` is what `start` gives: by default, the starting weights.
        """
        raise NotImplementedError


@dataclass(frozen=True, slots=True)
class Training:
    """A network problem, for a solver that computes its own gradients."""

    network: Network
    X: Array
    T: Array
    count_pass: Callable[[], None]
    """To be called before each pass over the rows. When the budget is spent, it ends the solver."""


class NetworkSolver(Rule):
    """Trains a network from all its data, with a loop and gradients of its own."""

    family = "network"

    def solve(self, training: Training, w: Any, report: Callable[..., None]) -> Any:
        """As `Solver.solve`, with the data in place of the objective."""
        raise NotImplementedError
