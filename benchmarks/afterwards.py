"""What comes before and after a fit: files, predictions, effects, tests, tables and whole commands."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import statsmodels.formula.api as smf
from simulation import right_side, table
from statsmodels.iolib.summary2 import summary_col
from timing import process, python, r

import polytome as pt

FOLDER = tempfile.TemporaryDirectory()
POLYTOME = Path(sys.executable).with_name("polytome")


def both(rows, kind="multinomial", peer="mnlogit"):
    frame = table(kind, rows)
    formula = f"y ~ {right_side(frame)}"
    return frame, getattr(pt, kind)(formula, frame), getattr(smf, peer)(formula, frame).fit(disp=0)


def on_fits(rows, mine, theirs, **model):
    frame, fit, result = both(rows, **model)
    return python(partial(mine, fit, frame)), {"statsmodels": python(partial(theirs, result, frame))}


def refits(result, frame):
    terms = right_side(frame).split(" + ")
    return [smf.mnlogit(f"y ~ {right_side(frame)} - {term}", frame).fit(disp=0).llf for term in terms]


def hausman_by_hand(result, frame):
    return [smf.mnlogit(f"y ~ {right_side(frame)}", frame[frame.y != k]).fit(disp=0).cov_params() for k in range(4)]


def equal_equations(result, frame):
    """The Wald tests that two outcomes can be merged."""
    width, unit = len(result.params), np.eye(4)[:, 1:]
    return [
        result.wald_test(np.kron(unit[a] - unit[b], np.eye(width)[1:]), scalar=True) for a in range(4) for b in range(a)
    ]


def ordinal(rows, mine, call):
    frame = table("ordered", rows)
    fit = pt.ordered(f"y ~ {right_side(frame)}", frame)
    before = f"d$y <- ordered(d$y); m <- clm(y ~ {right_side(frame)}, data = d)"
    return python(partial(mine, fit)), {"R ordinal": r("ordinal", call, frame, before, check=None)}


def roc_area(rows):
    frame = table("binary", rows)
    formula = f"y ~ {right_side(frame)}"
    before = f"p <- fitted(glm({formula}, binomial, d))"
    theirs = r("survival", "concordance(d$y ~ p)", frame, before, check="result$concordance")
    # A fit remembers its curve, so each run needs a new one.
    fits = [pt.binary(formula, frame) for _ in range(5)]
    return python(lambda: float(fits.pop().auc()["estimate"][0])), {"R survival": theirs}


def overdispersion(rows):
    frame = table("negbin", rows)
    fit = pt.poisson(formula := f"y ~ {right_side(frame)}", frame)
    return python(fit.test_fit), {
        "statsmodels": python(lambda: smf.negativebinomial(formula, frame).fit(disp=0, method="newton"))
    }


def side_by_side():
    _, fit, result = both(5_000, "binary", "logit")
    return python(lambda: pt.table([fit] * 4).to_latex()), {
        "statsmodels": python(lambda: summary_col([result] * 4, stars=True).as_latex())
    }


WRITERS = {
    "csv": (partial(pd.DataFrame.to_csv, index=False), "pd.read_csv(path, engine='pyarrow')"),
    "parquet": (pd.DataFrame.to_parquet, "pd.read_parquet(path)"),
    "xlsx": (partial(pd.DataFrame.to_excel, index=False), "pd.read_excel(path)"),
    "dta": (partial(pd.DataFrame.to_stata, write_index=False), "pd.read_stata(path)"),
    "sav": (lambda frame, path: pyreadstat.write_sav(frame.astype({"f0": str, "f1": str}), path), "pd.read_spss(path)"),
}


def saved(rows, ending):
    frame, path = table("multinomial", rows), Path(FOLDER.name, f"{rows}.{ending}")
    if not path.exists():
        WRITERS[ending][0](frame, path)
    return f"y ~ {right_side(frame)}", path


def script(formula, path, ending, then):
    read = f"import sys, pandas as pd, statsmodels.formula.api as smf; path = sys.argv[1]; d = {WRITERS[ending][1]}"
    return process(sys.executable, "-c", f"{read}; result = smf.mnlogit({formula!r}, d).fit(disp=0); {then}", path)


def command_fit(rows, ending, *options):
    formula, path = saved(rows, ending)
    peer = script(formula, path, ending, "print(result.summary())")
    return process(POLYTOME, "fit", "multinomial", formula, path, *options), {"statsmodels script": peer}


def command_after(rows, arguments, then):
    """Both sides start from a saved model."""
    formula, path = saved(rows, "csv")
    model, pickled, frame = path.with_suffix(".json"), path.with_suffix(".pickle"), pd.read_csv(path)
    pt.multinomial(formula, path).save(model)
    smf.mnlogit(formula, frame).fit(disp=0).save(pickled)
    load = (
        "import sys, pandas as pd; result = pd.read_pickle(sys.argv[1]); d = pd.read_csv(sys.argv[2], engine='pyarrow')"
    )
    peer = process(sys.executable, "-c", f"{load}; {then}", pickled, path)
    return process(POLYTOME, *(part.format(model=model, data=path) for part in arguments.split())), {
        "statsmodels script": peer
    }


LOGIT = {"kind": "binary", "peer": "logit"}
CASES = {}
for size in (5_000, 200_000):
    slow = min(size, 50_000)
    CASES |= {
        f"predict, {size:,} rows": partial(
            on_fits, size, lambda fit, d: fit.predict(d), lambda result, d: result.predict(d)
        ),
        f"predictions with errors, {size:,} rows": partial(
            on_fits,
            size,
            lambda fit, d: fit.predictions(d),
            lambda result, d: result.get_prediction(d).summary_frame(),
            **LOGIT,
        ),
        f"marginal effects, logit, {size:,} rows": partial(
            on_fits,
            size,
            lambda fit, _: fit.marginal_effects(),
            lambda result, _: result.get_margeff(dummy=True),
            **LOGIT,
        ),
        f"test_terms, {slow:,} rows": partial(on_fits, slow, lambda fit, _: fit.test_terms(), refits),
        f"test_iia, Hausman, {slow:,} rows": partial(
            on_fits, slow, lambda fit, _: fit.test_iia(method="hausman"), hausman_by_hand
        ),
        f"test_parallel, {slow:,} rows": partial(
            ordinal, slow, lambda fit: fit.test_parallel(method="lr"), "nominal_test(m)"
        ),
        f"test_fit, counts, {slow:,} rows": partial(overdispersion, slow),
    }
CASES |= {
    "marginal effects, multinomial, 5,000 rows": partial(
        on_fits, 5_000, lambda fit, _: fit.marginal_effects(), lambda result, _: result.get_margeff()
    ),
    "test_combine, Wald": partial(on_fits, 5_000, lambda fit, _: fit.test_combine(method="wald"), equal_equations),
    "wald": partial(
        on_fits,
        5_000,
        lambda fit, _: fit.wald("x0 = x1", "x2 = 0"),
        lambda result, _: result.wald_test("x0 = x1, x2 = 0", scalar=True),
        **LOGIT,
    ),
    "profile intervals, 5,000 rows": partial(
        ordinal,
        5_000,
        lambda fit: fit.coef(intervals="profile", level=np.random.default_rng().uniform(0.949, 0.951)),
        "confint(m)",
    ),
    "ROC area with its error, 200,000 rows": partial(roc_area, 200_000),
    "printed summary": partial(on_fits, 5_000, lambda fit, _: str(fit), lambda result, _: str(result.summary())),
    "table of four models, LaTeX": side_by_side,
    "command: fit, CSV, 337 rows": partial(command_fit, 337, "csv"),
    **{
        f"command: fit, {ending}, 1,000,000 rows": partial(command_fit, 1_000_000, ending)
        for ending in ("csv", "parquet", "dta", "sav")
    },
    "command: fit, xlsx, 50,000 rows": partial(command_fit, 50_000, "xlsx"),
    "command: fit, parquet streamed, 1,000,000 rows": partial(command_fit, 1_000_000, "parquet", "--memory", "16MB"),
    "command: predict, 1,000,000 rows": partial(
        command_after, 1_000_000, "predict {model} {data}", "d.join(result.predict(d)).to_csv(sys.stdout)"
    ),
    "command: effects, 5,000 rows": partial(
        command_after, 5_000, "effects {model} {data}", "print(result.get_margeff().summary())"
    ),
}
