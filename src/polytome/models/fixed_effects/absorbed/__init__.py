"""Models with an effect for every level of some factors, which are maximised out and not reported."""
