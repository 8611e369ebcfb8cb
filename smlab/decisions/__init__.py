"""Hierarchical decision processes."""
