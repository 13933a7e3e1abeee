"""From the conditional logit's maximum to that of the nested or the mixed logit."""
