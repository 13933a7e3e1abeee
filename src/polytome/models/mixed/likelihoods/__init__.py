"""Likelihoods that integrate any family's rows over the random effects."""
