"""The rank-ordered logit: a ranking is a run of choices, each among the alternatives that are left."""
