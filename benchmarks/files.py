"""`polytome predict` on a large CSV file, against pyarrow merely reading that file and writing the same result.

    python benchmarks/files.py --rows 1000000

Start-up is timed on a file of a hundred rows, and taken off. The aim is a ratio of at most 1.2.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from pyarrow import csv
from simulation import right_side, table
from timing import process, python

import polytome as pt


def compare(kind: str, rows: int, folder: Path) -> str:
    frame = table(kind, rows)
    data, tiny, model, output = (folder / name for name in ("data.csv", "tiny.csv", "model.json", "output.csv"))
    frame.to_csv(data, index=False)
    frame[:100].to_csv(tiny, index=False)
    getattr(pt, kind)(f"y ~ {right_side(frame)}", frame).save(model)

    def seconds(path: Path) -> float:
        return process(sys.executable, "-m", "polytome", "predict", model, path, "--output", output)()[0]

    start_up = seconds(tiny)
    predicting = seconds(data) - start_up
    result = csv.read_csv(output)
    copying = python(lambda: (csv.read_csv(data), csv.write_csv(result, folder / "copy.csv")))()[0]
    return f"| {kind} | {start_up:.2f} | {predicting:.2f} | {copying:.2f} | {predicting / copying:.2f} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    print("| Model | Start-up, s | Predicting, s | pyarrow, s | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for model_kind in ("binary", "multinomial"):
            print(compare(model_kind, arguments.rows, Path(scratch)), flush=True)
