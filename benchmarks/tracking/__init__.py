"""The asv suite. docs/tracking.md says how to run it and what it measures."""

from harness.tracking import use_one_thread

use_one_thread()  # before any module here imports NumPy
