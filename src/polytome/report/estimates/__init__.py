"""Estimates as lines and columns, which tables and plots share."""
