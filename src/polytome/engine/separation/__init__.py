"""Proving that a maximum is finite, or finding the limiting model."""
