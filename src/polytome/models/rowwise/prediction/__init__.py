"""How a row-wise model answers the interface in `models.prediction`."""
