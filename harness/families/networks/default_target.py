"""A target for data that come without one: a training loss that can be reached without overfitting."""

import contextlib
import functools
import math

import numpy as np

from algorithms.networks.adam import Adam
from algorithms.optimisers.lbfgs import LBFGS
from harness.families.fitting import DivergedError, learn
from harness.families.networks.early_stopping import EarlyStopping
from harness.families.networks.problem import NetworkProblem
from harness.families.networks.splits import Examples, Splits, split
from harness.measuring.measure import checkpoint_samples
from harness.measuring.rows import IN_MEMORY_BYTES
from harness.measuring.task import random

_SLACK = 0.02
"""The share of the way from guessing to the reference's loss that a rule need not go."""
_EPOCHS, _FLOPS, _CHECKPOINTS, _PATIENCE = 200, 3e10, 50, 50
"""A reference's budget, which keeps it to seconds, and how it is stopped early."""
_LEAST_FULL_BATCH_EPOCHS = 20
"""In fewer steps than this, a full-batch fit gets nowhere."""
_LEAST_ROWS = 100
"""The rows that a reference learns from, however wide they are."""
_LEAST_TO_VALIDATE, _VALIDATION_SHARE, _MOST_VALIDATION = 50, 0.2, 2000
"""Fewer rows than the first have none to spare. More validation rows than the last would only cost time."""
_LEAST_TARGET = 1e-3
"""On data without noise a reference may get near zero, which few rules could follow."""
_SEED = 2**31  # so that no run starts where the references do


def default_target(problem: NetworkProblem, train: Examples) -> float:
    """Nearly the training loss of a reference network that was stopped early, on the training rows alone.

    The reference is the better of a stochastic and a full-batch fit, as each does badly on some data.
    """
    task_of = functools.partial(problem.network_task, precision="float64")  # so that both have one target
    whole, most = task_of(Splits(train)), max(IN_MEMORY_BYTES // (8 * train.width), _LEAST_ROWS)
    some = train.part(random(0, "reference").permutation(len(train))[:most])
    if len(some) >= _LEAST_TO_VALIDATE:
        task = task_of(split(some, min(_VALIDATION_SHARE, _MOST_VALIDATION / len(some)), 0), units=whole)
    else:
        task = task_of(Splits(some, validation=some))
    epochs = min(_EPOCHS, _FLOPS / task.network.flops(task.rows))
    found = [(math.inf, whole.initial(_SEED))]
    for rule in (Adam(), LBFGS()) if epochs >= _LEAST_FULL_BATCH_EPOCHS else (Adam(),):
        marks = checkpoint_samples(epochs, task.rows, _CHECKPOINTS)
        stopping = EarlyStopping(task.held_out(0)[0], marks, _PATIENCE)
        with contextlib.suppress(DivergedError):
            learn(rule, task, epochs, _SEED, None, stopping)
            found.append((stopping.loss, stopping.weights))
    guessing = _loss_of_guessing(train, whole.outputs.gain)
    reached = min(whole.loss(min(found, key=lambda each: each[0])[1]), guessing)
    return float(f"{max(reached + _SLACK * (guessing - reached), _LEAST_TARGET):.3g}")


def _loss_of_guessing(train: Examples, gain: np.ndarray) -> float:
    """Of the best constant output."""
    if train.y.labels is None:
        return float((train.y.values.var(axis=0) * gain**2).sum() / 2)
    shares = train.y.values.mean(axis=0)
    return float(-(shares * np.log(np.where(shares > 0, shares, 1))).sum())
