"""Models in which each group has a level of its own: conditioned away (`matched`), or estimated (`absorbed`)."""
