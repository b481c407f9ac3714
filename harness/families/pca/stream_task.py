"""Principal components of a stream, scored against the covariance of the moment."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from algorithms.contract import Array, Rule
from algorithms.kernels.simd import aligned_zeros
from harness.families.pca.covariance import Covariance, Matrix
from harness.families.pca.errors import components_of
from harness.families.pca.pieces import ENDLESS_EPOCH, Stream
from harness.families.pca.reference import Reference
from harness.families.pca.task import LearnedComponents, check_components, is_ordered, random_basis, scores_of
from harness.families.pca.truth import Truth
from harness.measuring.feed import Piece, Source, piece_rows
from harness.measuring.task import Scores, Task

_GOLDEN = (5**0.5 - 1) / 2
_PROBES_PER_EPOCH, _PROBES_PER_AGE = 200, 100
"""Probes are a 200th of an epoch apart, or a 100th of the samples so far, so long runs have few more."""


class _Truths:
    """The truth at each moment, from a reading of the stream of its own. Going back starts it again."""

    def __init__(self, stream: Stream, m: int) -> None:
        self._stream, self._m = stream, m
        self._recent: list[tuple[Covariance | Matrix, Truth]] = []
        self._restart()

    def _restart(self) -> None:
        self._pieces = iter(self._stream)
        self.piece = next(self._pieces)

    def after(self, samples: float) -> Truth:
        """That of the last of so many samples."""
        if self._stream.is_steady and self._recent:
            return self._recent[0][1]
        last = max(int(samples) - 1, 0)
        if last < self.piece.start:
            self._restart()
        while last >= self.piece.stop:
            self.piece = next(self._pieces)
        covariance = self.piece.covariance_at(last - self.piece.start)
        truth = next((truth for other, truth in self._recent if covariance.equals(other)), None)
        if truth is None:
            truth = Truth.of_covariance(covariance, self._m)
            self._recent = [(covariance, truth), *self._recent[:1]]
        return truth


class StreamTask(Task):
    """Feeds a stream's samples in order. `rows` is the samples in an epoch, by default all of them."""

    is_stream = True

    def __init__(
        self, stream: Stream, components: int, rows: int | None, image: tuple[int, int] | None = None
    ) -> None:
        check_components(components, stream.width)
        self._stream, self._components, self._image = stream, components, image
        if not (rows := rows or stream.length()):
            self.caveat = (
                f"No end of the stream was found, so an epoch is {ENDLESS_EPOCH:,} samples. Its class can "
                "set another number as epoch_samples."
            )
        self.rows, self.is_steady = rows or ENDLESS_EPOCH, stream.is_steady
        self.sizes = {"n": stream.width, "components": components}
        self._scored, self._measured = _Truths(stream, components), _Truths(stream, components)
        self._reference = Reference(self._feed, stream.width, components)

    def prepare(self) -> None:
        self._scored.after(0)

    def initial(self, seed: int) -> Array:
        return random_basis(seed, self._components, self._stream.width)

    def source(self, seed: int) -> Source:
        return self._feed

    def _feed(self, samples: int) -> Iterator[Piece]:
        """Copies of one size, however the stream happens to be cut."""
        buffer = aligned_zeros(min(piece_rows(self._stream.width), samples), self._stream.width)
        pieces = iter(self._stream)
        piece = next(pieces)
        for first in range(0, samples, len(buffer)):
            done, end = first, min(first + len(buffer), samples)
            while done < end:
                if done == piece.stop:
                    piece = next(pieces)
                stop = min(end, piece.stop)
                part = buffer[done - first : stop - first]
                part[:] = piece.samples[done - piece.start : stop - piece.start]
                if piece.mean is not None:
                    part -= piece.mean
                done = stop
            yield (buffer[: end - first],)

    def score(self, weights: Array, samples: Array, rule: Rule, seed: int) -> Scores:
        parts, start = [], 0
        for truth, moments in itertools.groupby(map(self._scored.after, samples)):
            stop = start + len(list(moments))
            last = scores_of(weights[start:stop], truth, rule, self._image if seed == 0 else None)
            parts.append(np.array(list(last.errors.values())))
            start = stop
        last.errors = dict(zip(last.errors, np.hstack(parts), strict=True))
        if self.is_steady:
            last.errors["reference_error"] = self._reference.errors(samples, truth)
            last.errors["projection_error"] = 2 * last.errors["subspace_error"]
        else:
            last.errors["tracking_error"] = np.full(len(samples), np.nan)  # `accumulated` fills it in
        return last

    def learned(self, weights: Array, samples: float, rule: Rule) -> LearnedComponents:
        vectors, values = components_of(
            weights, self._measured.after(samples).covariance.between, is_ordered(rule)
        )
        mean = self._measured.piece.mean
        mean = np.zeros(self._stream.width) + (0 if mean is None else mean)
        return LearnedComponents(weights, vectors, values, mean)

    def probes(self, budget: int) -> list[int]:
        """Where the tracking error is read. They are unevenly spaced, so as to miss no cycle."""
        found = [0]
        while not self.is_steady and found[-1] < budget:
            step = max(self.rows / _PROBES_PER_EPOCH, found[-1] / _PROBES_PER_AGE)
            step *= 0.5 + len(found) * _GOLDEN % 1
            found.append(found[-1] + max(round(step), 1))
        return found[1:-1]

    def accumulated(self, samples: Array, errors: Mapping[str, Array]) -> dict[str, Array]:
        """The mean error over the samples so far, by the trapezoid rule on the probes alone."""
        if self.is_steady:
            return {}
        error = errors["subspace_error"]
        is_probe = np.isin(samples, self.probes(int(samples[-1]) + 1))
        times = np.append(0, samples[is_probe])
        heights = np.append(error[is_probe.argmax()], error[is_probe])
        areas = np.append(0, np.cumsum(np.diff(times) * (heights[1:] + heights[:-1]) / 2))
        before = np.cumsum(is_probe)
        area = areas[before] + (samples - times[before]) * (heights[before] + error) / 2
        return {"tracking_error": np.where(before > 0, area / np.maximum(samples, 1), error)}
