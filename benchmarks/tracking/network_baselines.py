"""The libraries' optimisers, at each size."""

from pathlib import Path

from harness.tracking import track

track(globals(), Path(__file__).parents[2], suite="benchmarks/tracking/network_baselines.toml")
