"""Every option, declared once with its type, choices and help, and the one checker of their values.

An option is an alias such as `Level = Annotated[float, Option("The confidence level.")]`. A public function annotates
its parameters with these aliases and is decorated with `declared`. Its checks, the parameters in its docstring, its
flags on the command line and its rows in the reference all follow from that.
"""
