"""Predictions, their averages, and marginal effects."""
