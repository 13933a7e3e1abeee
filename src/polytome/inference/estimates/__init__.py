"""Estimated quantities with their joint uncertainty, and the frames that are made of them."""
