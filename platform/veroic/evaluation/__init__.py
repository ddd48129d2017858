"""Baselines, metrics and the report."""
