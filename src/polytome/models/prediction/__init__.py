"""The interface through which every model gives predictions, their averages and marginal effects."""
