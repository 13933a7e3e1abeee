"""How much one block of work holds. Results differ only by rounding if these change.

A block has to be large enough to outweigh Python's overhead, and small enough to stay in a core's cache. Sizes in
NUMBERS count the 8-byte temporaries of one block, and each user divides by what one of its rows needs.
"""

BLOCK_ROWS = 65_536
"""For work that needs a few numbers in each row."""
WRITTEN_ROWS = 524_288
"""For encoding a large table. Threads that first write to the same huge page of memory each have to clear it."""
LIKELIHOOD_NUMBERS = 900_000
"""A pass of a row-wise likelihood."""
CHOICE_NUMBERS = 500_000
"""A pass of a conditional or nested logit."""
SIMULATION_NUMBERS = 800_000
"""A pass of a mixed logit, which makes many small calls for each block."""
DRAW_NUMBERS = 260_000
"""An average over points that all rows share, which goes over each block several times."""
JACOBIAN_NUMBERS = 300_000
"""Predictions with their Jacobians."""
BATCH_NUMBERS = 400_000
"""Small problems that are worked on side by side, such as bootstrap replications or dense linear forms."""
ROWS_WORTH_THREADS = 50_000
"""From this length on, the columns of a file are converted side by side."""
