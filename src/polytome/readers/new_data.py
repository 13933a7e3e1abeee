"""Opening the data that a fitted model is applied to."""

import os
from collections.abc import Sequence
from dataclasses import replace

from polytome.errors import warn
from polytome.readers.dataset import FileSet
from polytome.readers.formats.registry import reader_for
from polytome.readers.frames import open_source
from polytome.readers.options import AS_FOUND, ReadOptions
from polytome.readers.paths import find_files, listed_paths
from polytome.readers.source import Source

_Paths = Sequence[str | os.PathLike[str]]


def open_own_data(data: object, fitted_with: ReadOptions) -> Source:
    """The rows that a saved model was fitted on, which may now come in another form."""
    if paths := listed_paths(data):
        return FileSet(paths, _applicable(fitted_with, paths))
    return open_source(data, ReadOptions(missing=fitted_with.missing))


def open_new_data(data: object, fitted_with: ReadOptions) -> Source:
    """Files are read as the fit's own were. In other data too, the fit's `missing` codes are missing."""
    if paths := listed_paths(data):
        return open_new_files(paths, fitted_with)
    return open_own_data(data, fitted_with)


def open_new_files(paths: _Paths, fitted_with: ReadOptions, given: ReadOptions = AS_FOUND) -> FileSet:
    """With the fit's options, unless `given` says how these files are laid out."""
    missing = fitted_with.missing if given.missing is None else given.missing
    if set(given.given) - {"missing"}:
        return FileSet(paths, replace(given, missing=missing))
    options = replace(_applicable(fitted_with, paths), missing=missing)
    # Under any other option that is wrong for this file, its columns are not found or its cells are refused.
    for name, rows in (("skip_rows", options.skip_rows), ("skip_footer", options.skip_footer)):
        if rows:
            warn(f"{os.fspath(paths[0])!r} is read as the fit's data were, so {name}={rows} leaves out rows.")
    return FileSet(paths, options)


def _applicable(options: ReadOptions, paths: _Paths) -> ReadOptions:
    """Those options that the format of these files takes."""
    if not options.given:
        return options
    accepted = reader_for(next(iter(find_files(paths)))).accepts
    return ReadOptions(missing=options.missing, **{name: getattr(options, name) for name in accepted})
