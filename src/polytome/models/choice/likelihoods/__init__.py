"""The conditional, nested and mixed logit."""
