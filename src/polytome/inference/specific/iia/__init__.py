"""Tests of the independence of irrelevant alternatives: drop an outcome, and compare the fits."""
