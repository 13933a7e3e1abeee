"""What a model tells of its own fit, and the parts of the answers that kinds of model share."""
