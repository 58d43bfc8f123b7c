"""Intervals, p-values and findings: pure functions of the evidence about a term."""
