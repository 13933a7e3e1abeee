"""The latent class logit: a conditional logit for each of a few classes of people, whose members are not known."""
