"""Orthant probabilities of the multivariate normal distribution, P(Z <= limits), with their derivatives.

The first axis of every array counts the problems: limits are (n, d), and covariances (n, d, d).
"""
