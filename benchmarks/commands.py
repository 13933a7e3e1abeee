"""Grouped data, surveys and imputation as whole commands, beside a whole R script. `run.py` times these cases."""

import os
from functools import partial
from pathlib import Path

import fixed_effects
import grouped
import imputation
import table1
from afterwards import FOLDER, POLYTOME
from timing import process


def beside_script(frame, arguments, packages, call):
    """Both sides read the same CSV file and print their result."""
    path = Path(FOLDER.name, "command.csv")
    frame.to_csv(path, index=False)
    loading = "".join(f"library({name}); " for name in packages.split())
    reading = (
        "d <- data.table::fread(commandArgs(TRUE)[1], stringsAsFactors = TRUE, na.strings = '', data.table = FALSE)"
    )
    peer = process(os.environ.get("RSCRIPT", "Rscript"), "-e", f"{loading}{reading}; {call}", path)
    return process(POLYTOME, *(path if word == "DATA" else word for word in arguments)), {f"R {packages} script": peer}


def random_intercepts(rows):
    formula = f"{grouped.FIXED} + (1 | group)"
    arguments = ["fit", "binary", formula, "DATA", "--quadrature", "1"]
    return beside_script(grouped.table("binary", rows), arguments, "lme4", f"summary(glmer({formula}, d, binomial))")


def absorbed(rows):
    formula = fixed_effects.FORMULA
    arguments = ["fit", "poisson", formula, "DATA", "--absorb", "worker", "--absorb", "firm", "--cluster", "firm"]
    call = f"fepois({formula} | worker + firm, d, cluster = ~firm, nthreads = parallel::detectCores())"
    return beside_script(fixed_effects.panel("poisson", rows), arguments, "fixest", call)


def imputed(rows):
    output = Path(FOLDER.name, "imputed.csv")
    arguments = ["impute", "DATA", "--m", "5", "--iterations", "5", "--output", output]
    call = f"data.table::fwrite(complete(mice(d, printFlag = FALSE), 'long'), '{output}')"
    return beside_script(imputation.table_with_gaps(rows), arguments, "mice", call)


def first_table(rows):
    design = ["--weights", "w", "--weight-type", "sampling", "--strata", "stratum", "--cluster", "psu"]
    columns = ["--columns", ",".join(table1.NUMBERS + table1.FACTORS)]
    arguments = ["table1", "DATA", *columns, "--by", "y", *design]
    return beside_script(table1.sample(rows), arguments, "survey", f"{table1.R_DESIGN}; {table1.R_TABLE}")


SIZES = {
    "random intercepts": (random_intercepts, 1_000, 100_000),
    "absorbed effects": (absorbed, 2_000, 2_000_000),
    "impute": (imputed, 500, 20_000),
    "table1 of a survey": (first_table, 1_000, 50_000),
}
CASES = {
    f"command: {name}, {rows:,} rows": partial(case, rows) for name, (case, *sizes) in SIZES.items() for rows in sizes
}
