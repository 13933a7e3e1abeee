"""Maximising any likelihood, and the variance of the result."""
