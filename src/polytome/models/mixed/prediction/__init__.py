"""Predictions that are averaged over the population of groups, or are for given groups."""
