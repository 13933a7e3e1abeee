"""The conditional logit of matched sets and panels, with any number of events in a set."""
