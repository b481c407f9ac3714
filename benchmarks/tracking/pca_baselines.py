"""The libraries' PCA, at each size."""

from pathlib import Path

from harness.tracking import track

track(globals(), Path(__file__).parents[2], suite="benchmarks/tracking/pca_baselines.toml")
