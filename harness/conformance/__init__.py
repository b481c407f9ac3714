"""Checking that a rule keeps the contract, so that its numbers can be trusted."""

from harness.conformance.checking import check, findings
from harness.conformance.finding import Finding

__all__ = ["Finding", "check", "findings"]
