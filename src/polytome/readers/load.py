"""From whatever the user passed as data to chunks of columns."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.errors import OptionError
from polytome.readers.dataset import FileSet
from polytome.readers.memory import stated_bytes
from polytome.readers.options import AS_FOUND, ReadOptions
from polytome.readers.source import Memory, Source

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
_WAIT_FOR_WORKERS = 30


def load_chunks(
    source: Source, columns: Sequence[str], memory: Memory = None, together: str | None = None
) -> Chunks[DataTable]:
    """One chunk in memory, unless the data are a Dask frame or files whose columns would take more than `memory`.

    `together` names one of the columns, such as a choice model's panel or else its group. A chunk never spans files
    or partitions. With `together`, a file stays whole if it fits, and is otherwise cut only where that column's value
    changes. The caller still has to check that no value occurs in two chunks.
    """
    if memory is not None:
        stated_bytes(memory)
    return source.chunks(columns, memory, together)


@contextmanager
def files_on_cluster(paths: Paths, scheduler: str, options: ReadOptions = AS_FOUND) -> Iterator[Source]:
    """Data for any model function: files that the workers of the Dask scheduler at this address read and keep.

    The workers must see the files at the same paths. Use the fit inside the block, as its rows go with the connection.
    """
    try:
        from distributed import Client
    except ImportError:
        raise OptionError(
            "A scheduler needs Dask. Install it with: pip install 'dask[dataframe,distributed]'"
        ) from None
    files = FileSet(_listed(paths), options)
    files.require_alike()
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OptionError(
            f"Cannot reach a Dask scheduler at {scheduler!r}: {error}. Give the address that `dask scheduler` prints."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS)
        except TimeoutError:
            raise OptionError(
                f"The scheduler at {scheduler!r} has no workers. Start some with `dask worker`."
            ) from None
        files.client = client
        yield files


def _listed(paths: Paths) -> Sequence[str | os.PathLike[str]]:
    return [paths] if isinstance(paths, str | os.PathLike) else paths
