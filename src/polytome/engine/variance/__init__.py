"""How uncertain the estimates are: one class for each kind of standard error."""
