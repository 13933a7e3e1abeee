"""The model interface, the one fit driver, and the kinds of model."""
