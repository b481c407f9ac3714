"""The rules on small problems."""

from pathlib import Path

from harness.tracking import track

track(globals(), Path(__file__).parents[2], suite="benchmarks/tracking/small.toml")
