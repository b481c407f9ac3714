"""`python -m harness` is the `learnbench` command."""

from harness.cli import main

main()
