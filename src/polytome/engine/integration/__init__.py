"""Likelihoods that are integrated over coefficients which vary between units."""
