"""Analyses of a board's log."""
