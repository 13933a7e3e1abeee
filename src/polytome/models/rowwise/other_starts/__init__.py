"""Where the further peaks of each shape of family tend to hide."""
