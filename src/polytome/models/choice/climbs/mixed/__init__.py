"""From the conditional logit to the mixed logit."""
