"""Advice to a person who has a table and no model yet."""
