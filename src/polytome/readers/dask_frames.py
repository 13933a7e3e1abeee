"""A Dask DataFrame as a source of chunks."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from polytome.chunks.base import Chunks
from polytome.chunks.disk import Spilled
from polytome.chunks.progress import show
from polytome.data.columns import Origin, Table
from polytome.data.names import position_of
from polytome.errors import OptionError
from polytome.readers.common_types import unified
from polytome.readers.frames import PandasSource


class DaskSource(PandasSource):
    def load(self, names: Sequence[str]) -> Table:
        raise OptionError(
            "This needs all rows in memory at once, and a Dask DataFrame is never loaded unasked. Pass "
            "frame.compute(), or work on each partition with frame.map_partitions."
        )

    def chunks(self, names: Sequence[str], memory: object, together: str | None) -> Chunks[Table]:
        """A chunk per partition: on the current client's workers or, with no client, in a temporary file."""
        import dask

        keys = list(dict.fromkeys(self.keys[position_of(name, self.names)] for name in names))
        client = _current_client()
        load = dask.delayed(_table if client is None else _held_table, pure=False)
        tasks = [load(part, list(names), number) for number, part in enumerate(self.frame[keys].to_delayed())]
        show(f"Reading {len(tasks):,} partitions")
        if client is None:
            return unified(Spilled(_in_turns(tasks), _nothing_to_check))
        from polytome.chunks.dask import OnCluster

        return unified(OnCluster(client, client.compute(tasks), _nothing_to_check), rebuilt=True)


def _current_client() -> Any:
    try:
        from distributed import get_client

        return get_client()
    except (ImportError, ValueError):
        return None


def _nothing_to_check() -> None:
    """Dask does not say which files are behind a frame."""


def _table(partition: Any, names: Sequence[str], number: int) -> Table:
    table = PandasSource(partition).load(names)
    return replace(table, index=None, owner=None, origins=(Origin(0, f"partition {number}", 0),))


def _held_table(partition: Any, names: Sequence[str], number: int) -> Any:
    from polytome.chunks.dask import Held

    return Held(_table(partition, names, number))


def _in_turns(tasks: Sequence[Any]) -> Iterator[Table]:
    import dask

    step = os.cpu_count() or 1
    for start in range(0, len(tasks), step):
        yield from dask.compute(*tasks[start : start + step])
