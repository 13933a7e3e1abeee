"""How a choice model answers the interface in `models.prediction`."""
