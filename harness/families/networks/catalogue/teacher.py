"""Learning a network from its own outputs, so that the right weights are known."""

import importlib
import itertools
from typing import Any

import numpy as np

from algorithms.contract import Array, Rule
from algorithms.kernels.activations import ACTIVATIONS, Activation
from algorithms.networks.model import Network
from algorithms.parameters import param
from harness.families.contract import register, target_error
from harness.families.networks.problem import NetworkProblem, hidden_units
from harness.families.networks.splits import ENOUGH_ROWS, examples, pooling
from harness.families.networks.task import Hidden, NetworkTask
from harness.measuring.task import Scores, Task

Layers = list[tuple[Array, Array]]


def _standard_form(layers: Layers, f: Activation) -> Layers:
    """The same function from units that give f − f(0), with incoming weights of length 1 if f allows."""
    found = layers[:1]
    for V, c in layers[1:]:
        W, b = found.pop()
        lengths = np.sqrt((W**2).sum(axis=1) + b**2) if f.is_homogeneous else np.ones(len(b))
        divisors = np.where(lengths > 0, lengths, 1.0)
        found += [(W / divisors[:, None], b / divisors), (V * lengths, c + f.at_zero * V.sum(axis=1))]
    return found


def weight_error(student: Layers, teacher: Layers, activation: str = "tanh") -> float:
    """‖student − teacher‖² / ‖teacher‖² at the best order of hidden units, whatever their signs or scales.

    Layers are matched from the inputs up, which is exactly the best for one hidden layer.
    """
    from scipy.optimize import linear_sum_assignment

    f = ACTIVATIONS[activation]
    student, teacher = _standard_form(student, f), _standard_form(teacher, f)
    W, b = student[0]
    distance = 0.0
    for depth in range(1, len(teacher)):
        is_last = depth == len(teacher) - 1
        ours, theirs = np.column_stack([W, b]), np.column_stack(teacher[depth - 1])
        W, b = student[depth]
        overlap = theirs @ ours.T + (teacher[depth][0].T @ W if is_last else 0)
        units, partners = linear_sum_assignment(np.abs(overlap) if f.is_odd else overlap, maximize=True)
        signs = np.where(f.is_odd & (overlap[units, partners] < 0), -1.0, 1.0)
        distance += ((signs[:, None] * ours[partners] - theirs) ** 2).sum()
        W = W[:, partners] * signs
    distance += ((W - teacher[-1][0]) ** 2).sum() + ((b - teacher[-1][1]) ** 2).sum()
    return distance / sum(np.vdot(part, part) for layer in teacher for part in layer)


class _TeacherTask(NetworkTask):
    def __init__(self, *arguments: Any, teacher: Layers, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        inputs, outputs, (W, b) = self.inputs, self.outputs, teacher[0]
        *below, (V, c) = (W / inputs.gain, b + W @ inputs.mean), *teacher[1:]  # in the units trained on
        self._teacher = [*below, (V * outputs.gain[:, None], (c - outputs.mean) * outputs.gain)]

    def prepare(self) -> None:
        super().prepare()
        importlib.import_module("scipy.optimize")

    def score(self, weights: Array, samples: Array, rule: Rule, seed: int) -> Scores:
        scores = super().score(weights, samples, rule, seed)
        errors = [
            weight_error(self.network.layers(w), self._teacher, self.network.activation) for w in weights
        ]
        scores.errors["weight_error"] = np.array(errors)
        return scores


@register("teacher")
class Teacher(NetworkProblem):
    """Gaussian inputs, and targets from a random network of the student's own shape."""

    extra_errors = ("weight_error",)

    n: int = param(10, "inputs", least=1)
    samples: int = param(1000, "training rows", least=1)
    outputs: int = param(1, least=1)
    noise: float = param(0.0, "the standard deviation of noise on the targets", least=0)
    hidden: Hidden = hidden_units(4)
    target: float = target_error(1e-3)

    def shape(self) -> tuple[int, int]:
        return self.samples + (self.samples // 4 if self.samples >= ENOUGH_ROWS else 0), self.n

    def build(self, rng: np.random.Generator) -> Task:
        sizes = (self.n, *self.layers, self.outputs)
        teacher = []
        for below, above in itertools.pairwise(sizes):
            # No weight is near zero, so that every unit matters and can be identified.
            W = rng.choice([-1.0, 1.0], (above, below)) * rng.uniform(0.5, 1.5, (above, below))
            teacher.append((W / np.sqrt(below), rng.normal(0, 0.3, above)))
        gain = ACTIVATIONS[self.activation].gain
        teacher[:-1] = [(gain * W, gain * b) for W, b in teacher[:-1]]
        X = rng.standard_normal(self.shape())
        network = Network(sizes, False, self.activation)
        y = network.outputs(network.flatten(teacher), X) + rng.normal(0, self.noise, (len(X), self.outputs))
        splits = pooling(examples(X, y, "regression"), len(X) - self.samples)
        return self.network_task(splits, _TeacherTask, teacher=teacher)
