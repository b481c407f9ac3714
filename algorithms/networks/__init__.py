"""Feed-forward networks, and the rules that train them on a stream of samples."""
