"""What rules are run on: the contract, the registry, the built-in catalogue and users' own data."""
