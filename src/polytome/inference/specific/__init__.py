"""Analyses that belong to one kind of model. Only these may import concrete models."""
