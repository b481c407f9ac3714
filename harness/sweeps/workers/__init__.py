"""Where runs happen: isolated processes, on this machine or on a cluster."""
