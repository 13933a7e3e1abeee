"""The numbers of a paper's Table 1: each variable within groups, and how the groups differ."""
