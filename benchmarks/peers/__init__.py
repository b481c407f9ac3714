"""Each rule timed beside its peers: `python -m benchmarks.peers`."""
