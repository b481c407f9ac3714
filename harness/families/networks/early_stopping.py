"""Training until the validation loss stops falling, and keeping the weights at which it was least."""

import math
from collections.abc import Sequence

import numpy as np

from harness.families.networks.held_out import HeldOut
from harness.measuring.stepping import Trial


class EarlyStopping:
    """Drives a trial through `marks`, until `patience` epochs have brought no lower validation loss."""

    def __init__(self, validation: HeldOut, marks: Sequence[int], patience: float) -> None:
        self._validation, self._marks, self._patience = validation, marks, patience

    def __call__(self, trial: Trial) -> None:
        self.weights, self.loss, self.epoch = trial.initial.copy(), math.inf, 0.0
        self.has_stopped = False
        trial.run(self._marks, lambda: self._goes_on(trial))

    def _goes_on(self, trial: Trial) -> bool:
        weights, epoch = np.empty(trial.initial.shape), trial.samples / trial.task.rows
        if trial.read_out(weights):
            return False
        if (loss := float(self._validation.losses(weights[None])[0])) < self.loss:
            self.weights, self.loss, self.epoch = weights, loss, epoch
        self.has_stopped = epoch - self.epoch >= self._patience
        return not self.has_stopped
