"""Models of a choice among the alternatives of a set."""
