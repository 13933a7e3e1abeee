"""The public functions and classes."""

from polytome.api.deferred import defer_imports

defer_imports()
