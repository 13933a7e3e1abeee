"""Families of two or more categories, with or without an order."""
