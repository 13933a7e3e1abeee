"""A quick start: two parts of NumPy that SciPy imports, and no command uses, are loaded only on first use.

Only the command line does this, since it has the process to itself.
"""

import importlib.util
import sys

_UNUSED = ("numpy.f2py", "numpy.testing")


def defer_imports() -> None:
    """This is importlib's own recipe for lazy imports."""
    for name in _UNUSED:
        spec = None if name in sys.modules else importlib.util.find_spec(name)
        if spec is None or spec.loader is None:
            continue
        spec.loader = importlib.util.LazyLoader(spec.loader)
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        package, _, short_name = name.rpartition(".")
        setattr(sys.modules[package], short_name, module)
