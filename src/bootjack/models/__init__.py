"""Bootstraps of fitted models: their default schemes, and what their results add."""
