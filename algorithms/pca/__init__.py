"""Online rules for principal components."""
