"""Typed columns, with their labels, codes and names."""
