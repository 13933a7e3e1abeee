"""Variances from fitting a model again with other weights: replicate weights, the jackknife and the bootstrap."""
