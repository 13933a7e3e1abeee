"""Memory, passes and time of a streamed fit, against the same fit in memory. Runs on Linux and macOS.

    python benchmarks/streaming.py --rows 5000000 50000000 --memory 256MB

The data are a multinomial outcome with five categories, five numbers, and factors of 4, 8 and 50 levels. They are
written to the temporary folder and removed afterwards: allow 150 bytes of disk for a row. Each fit has a fresh process.
Its input is all in the system's cache or, with --cold, none of it. Left to itself, a system may keep only small inputs.
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

FORMULA = "y ~ x0 + x1 + x2 + x3 + x4 + f0 + f1 + f2"
LEVELS = (4, 8, 50)
OUTCOMES = 5
FILE_ROWS = 1_000_000
WRITE_BYTES = 1 << 21


def simulate(rows: int, seed: int) -> Any:
    truth, rng = np.random.default_rng(0), np.random.default_rng([1, seed])
    numbers = rng.normal(size=(5, rows)) + 0.6 * rng.normal(size=rows)
    utility = truth.normal(0, 0.25, (OUTCOMES, 5)) @ numbers + rng.gumbel(size=(OUTCOMES, rows))
    columns = {f"x{place}": (values + 2) * (1 + 3 * place) for place, values in enumerate(numbers)}
    for place, count in enumerate(LEVELS):
        codes = (count * rng.random(rows) ** 1.7).astype(np.int8)
        utility += truth.normal(0, 0.3, (OUTCOMES, count))[:, codes]
        columns[f"f{place}"] = pa.DictionaryArray.from_arrays(codes, [f"level{code:02}" for code in range(count)])
    chosen = pa.DictionaryArray.from_arrays(utility.argmax(axis=0).astype(np.int8), list("abcde"))
    return pa.table({"y": chosen, **columns})


def write_files(folder: Path, rows: int, kind: str) -> None:
    write = csv.write_csv if kind == "csv" else parquet.write_table
    for number, start in enumerate(range(0, rows, FILE_ROWS)):
        write(simulate(min(FILE_ROWS, rows - start), number), str(folder / f"part-{number}.{kind}"))


def set_cache(folder: Path, cold: bool) -> None:
    for path in folder.iterdir():
        with path.open("rb") as file:
            if cold:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            else:
                file.read()


def plain_write(size: int) -> float:
    """The seconds that the machine takes to write so many bytes to a temporary file, on one thread."""
    block = os.urandom(WRITE_BYTES)
    with tempfile.TemporaryFile() as file:
        started = time.perf_counter()
        for _ in range(size // WRITE_BYTES):
            file.write(block)
        return time.perf_counter() - started


def measure(folder: Path, rows: int, memory: str, as_frame: bool) -> str:
    import polytome as pt
    from polytome.chunks.disk import Spilled
    from polytome.models.rowwise.likelihood import RowLikelihood

    passes: Counter[str] = Counter()
    seconds: Counter[str] = Counter()
    results, total = Spilled.results, RowLikelihood.total

    def counted_results(self: Any, function: Any) -> Any:
        passes["of every kind"] += 1
        return results(self, function)

    def counted_total(self: Any, theta: Any, chunks: Any, information: bool) -> Any:
        started = time.perf_counter()
        found = total(self, theta, chunks, information)
        if isinstance(chunks, Spilled):
            size = sum(span.size for record in chunks.records for span in record) / rows
            kind = f"{'Hessian' if information else 'gradient'}, {size:.1f} bytes a row"
            passes[kind] += 1
            seconds[kind] += time.perf_counter() - started  # type: ignore[assignment]
        return found

    Spilled.results, RowLikelihood.total = counted_results, counted_total  # type: ignore[method-assign]
    data = parquet.read_table(folder).to_pandas() if as_frame else folder
    model = pt.multinomial
    started, processor = time.perf_counter(), time.process_time()
    fit = model(FORMULA, data, memory=memory)
    wall, processor = time.perf_counter() - started, time.process_time() - processor
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    lines = [
        f"{wall:.2f} s, {wall / rows * 1e9:.0f} ns a row ({processor / rows * 1e9:.0f} of processor time), "
        f"peak {peak / 1e6:,.0f} MB, log-likelihood {fit.loglik:.4f}"
    ]
    if passes:
        sample: Any = fit._fitted.sample
        stores = [getattr(chunks, "source", chunks) for chunks in (sample.source, sample.tables, sample.chunks)]
        files = {file for store in [*stores, sample.pilot or sample.chunks] for file in store.files}
        lines += [f"{passes.pop('of every kind')} passes of every kind over {len(sample.chunks.records)} chunks"]
        lines += [f"{count} passes: {kind}, {seconds[kind] / count:.2f} s each" for kind, count in passes.items()]
        spilled = sum(len(file.map) for file in files)
        lines += [f"{spilled / rows:.0f} bytes a row in temporary files"]
        lines += [f"{plain_write(spilled) / rows * 1e9:.0f} ns a row for a plain write of as many bytes"]
    return "\n    ".join(lines)


def in_new_process(function: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[5_000_000, 50_000_000])
    parser.add_argument("--memory", default="256MB")
    parser.add_argument("--format", choices=["parquet", "csv"], default="parquet")
    parser.add_argument("--most-in-memory", type=int, default=10_000_000, help="no fit in memory above so many rows")
    parser.add_argument("--cold", action="store_true", help="read the input from the disk (Linux only)")
    options = parser.parse_args()
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            in_new_process(write_files, folder, rows, options.format)
            # Otherwise the fit would share the disk with the writing of its own input.
            os.sync()
            runs = {f"memory={options.memory}": (options.memory, False)}
            if rows <= options.most_in_memory:
                runs["files loaded whole"] = ("1000TB", False)
                if options.format == "parquet":
                    runs["from a frame"] = ("1000TB", True)
            for label, settings in runs.items():
                set_cache(folder, options.cold)
                print(f"{rows:,} rows, {label}: {in_new_process(measure, folder, rows, *settings)}", flush=True)


if __name__ == "__main__":
    main()
