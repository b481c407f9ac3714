"""The data on which most of the article's claims are tested."""

M = 200


def gaussian(components: int, ratio: float = 0.6) -> str:
    """M samples of 16 inputs in a fixed order, each variance `ratio` times the last."""
    return f"geometric[n=16,samples={M},ratio={ratio},components={components},shuffle=false]"
