"""Whatever a plug-in returns, its run is sound or is a failed row."""

import enum
import math
import os

import numpy as np
import pytest

import harness
from algorithms import PCARule, register

SMALL = "spiked[n=6,components=2,samples=40]"
ODD = {
    "tuple_key": ("diagnostics", lambda W: {("layer", 0): 1.0}, "lines of text"),
    "surrogate_key": ("diagnostics", lambda W: {"caf\udce9": 1.0}, "lines of text"),
    "empty_key": ("diagnostics", lambda W: {"": 1.0}, "lines of text"),
    "array_value": ("diagnostics", lambda W: {"norms": W[0]}, "one real number"),
    "text_value": ("diagnostics", lambda W: {"stage": "caf\udce9"}, "one real number"),
    "complex_value": ("diagnostics", lambda W: {"root": 1j}, "one real number"),
    "no_dict": ("diagnostics", lambda W: [1.0], "dict of numbers"),
    "flood": ("diagnostics", lambda W: {f"w{i}": 0.0 for i in range(2000)}, "more than 1,000"),
    "negative": ("advance", lambda W: -5, "returned -5 flops"),
    "infinite": ("advance", lambda W: math.inf, "returned inf flops"),
    "huge": ("advance", lambda W: 1e300, "cannot have executed"),
    "none_at_all": ("advance", lambda W: 0, "cannot have learned"),
    "tiny": ("advance", lambda W: 1e-9, "cannot have learned"),
    "complex_flops": ("advance", lambda W: np.complex128(3), "count of flops"),
    "complex_weights": ("weights", lambda W: W + 1j, "real numbers"),
    "text_weights": ("weights", lambda W: W.astype(str), "real numbers"),
    "listed_weights": ("weights", lambda W: W.tolist(), "array of shape"),
    "surrogate_steps": ("steps", lambda W: "caf\udce9", "short line of text"),
    "raising_steps": ("steps", lambda W: {}["absent"], "KeyError"),
    "message": ("raises", lambda W: os.fsdecode(b"caf\xe9\0") * 10_000, "caf\\udce9\\x00"),
}


def test_odd_returns_are_failed_rows_and_the_folder_stays_readable(tmp_path):
    kept = {}

    @register("odd")
    class Odd(PCARule):
        how: str = "sound"

        def _give(self, method, W, usual):
            where, make, _ = ODD.get(self.how, ("", None, ""))
            if where == "raises":
                raise RuntimeError(make(W))
            return make(W) if where == method else usual

        def advance(self, W, X):
            W += 1e-4 * (W @ X.T) @ X
            return self._give("advance", W, np.float32(4 * W.size * len(X)))

        @property
        def steps(self):
            return self._give("steps", None, "") if "steps" in self.how else ""

        def weights(self, W):
            return self._give("weights", W, W)

        def diagnostics(self, W):
            names = enum.StrEnum("Names", ["size"])
            kept.update({names.size: np.abs(W).max(), "error": True, "rule_error": 2, "unknown": None})
            return self._give("diagnostics", W, kept)

    harness.run([f"odd[how={how}]" for how in (*ODD, "sound")], SMALL, seeds=1, epochs=5, out=tmp_path)
    results = harness.load(tmp_path)
    runs = results.runs.set_index("algorithm")
    for how, (_, _, words) in ODD.items():
        row = runs.loc[f"odd[how={how}]"]
        assert (row.status, words in row.message, len(row.message) < 10_000) == ("failed", True, True), how
    sound = runs.iloc[-1]
    assert (sound.status, sound.flops) == ("unconverged", 48 * 200)
    assert (sound.rule_error, sound.rule_rule_error, math.isnan(sound.unknown)) == (1, 2, True)
    assert results.curves["size"].is_unique  # though the rule gave the same dict each time


@pytest.mark.parametrize("passes", [-1, 0, math.nan, math.inf, "3"])
def test_a_one_shot_rule_cannot_understate_its_passes(passes):
    from harness.families.pca.catalogue.gaussian import Spiked
    from harness.measuring.measure import measure

    class Free(PCARule):
        one_shot = True

        def advance(self, W, X):
            W[:] = np.linalg.svd(X)[2][: len(W)]

        def passes(self, W):
            return passes

    with pytest.raises(ValueError, match=r"epochs spent|no samples"):
        measure(Free(), Spiked(n=6, samples=40).task(0), 0, 1, None)
