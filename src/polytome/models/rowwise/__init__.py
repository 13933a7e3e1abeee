"""Models in which each row is an observation from one family."""
