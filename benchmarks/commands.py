"""Each area of features as a whole command, beside a whole R script. `run.py` times these cases."""

import os
from functools import partial
from pathlib import Path

import choice
import fixed_effects
import grouped
import imputation
import surveys
import table1
from afterwards import FOLDER, POLYTOME
from simulation import right_side, table
from timing import process

import polytome as pt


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


def replicate_weights(rows):
    design = ["--weights", "w", "--weight-type", "sampling", "--replicates", "rep*", "--replicate-type", "fay"]
    arguments = ["fit", "binary", surveys.FORMULA, "DATA", *design, "--fay", "0.5"]
    return beside_script(surveys.replicated_rows(rows), arguments, "survey", f"summary({surveys.R_REPLICATED})")


def beta_binomial(rows):
    frame = table("beta-binomial", rows)
    arguments = ["fit", "beta_binomial", f"y ~ {right_side(frame)}", "DATA", "--trials", "25"]
    call = f"summary(vglm(cbind(y, 25 - y) ~ {right_side(frame)}, betabinomial, d))"
    return beside_script(frame, arguments, "VGAM", call)


def rankings(rows):
    options = ["--group", "set", "--alternative", "alternative", "--no-constants"]
    arguments = ["fit", "ranked_logit", f"rank ~ {choice.RIGHT}", "DATA", *options]
    call = f"summary(coxph(Surv(rank) ~ {choice.RIGHT} + strata(set), d))"
    return beside_script(choice.simulate(rows // 5, 1, 5), arguments, "survival", call)


def crude_and_adjusted(rows):
    """We start from a saved model, so R's script fits only the crude ones."""
    frame, model = table("binary", rows), Path(FOLDER.name, "adjusted.json")
    pt.binary(f"y ~ {right_side(frame)}", frame).save(model)
    arguments = ["table", model, "--data", "DATA", "--unadjusted", "--layout", "wide"]
    call = f"etable(feglm(y ~ sw({right_side(frame).replace(' +', ',')}), d, binomial))"
    return beside_script(frame, arguments, "fixest", call)


SIZES = {
    "beta-binomial": (beta_binomial, 1_000, 50_000),
    "ranked logit": (rankings, 1_500, 500_000),
    "80 replicate weights": (replicate_weights, 1_000, 30_000),
    "table of crude and adjusted": (crude_and_adjusted, 1_000, 500_000),
    "random intercepts": (random_intercepts, 1_000, 100_000),
    "absorbed effects": (absorbed, 2_000, 2_000_000),
    "impute": (imputed, 500, 20_000),
    "table1 of a survey": (first_table, 1_000, 50_000),
}
CASES = {
    f"command: {name}, {rows:,} rows": partial(case, rows) for name, (case, *sizes) in SIZES.items() for rows in sizes
}
