"""Models with random effects under some circumstances, with likelihoods and integrals that are written separately."""

from functools import cached_property

import numpy as np
import pandas as pd
from api.contract.calls import areas_by_pairs
from api.contract.cases import ENTRIES, OPTIONS, RIGHT, Case, close, separated
from scipy import special, stats

import polytome as pt

RANDOM = {
    "logit": "(1 + x | school)",
    "ordered": "(1 | school)",
    "multinomial": "(1 | school)",
    "negbin": "(1 | school)",
    "linear": "(1 | school)",
}
SCHOOLS, PUPILS = 12, 10
LOGISTIC_VARIANCE = np.pi**2 / 3


def pupils_in_schools():
    rng = np.random.default_rng(5)
    data = ENTRIES["logit"].data(SCHOOLS * PUPILS)
    school = np.arange(len(data)) // PUPILS
    first, second = rng.normal(size=(2, SCHOOLS))[:, school]
    index = 0.6 * data.x + 0.4 * (data.f == "b") + first
    utilities = np.column_stack([0 * index, index, 1.3 * second]) + rng.gumbel(size=(len(data), 3))
    return data.assign(
        school=school,
        region=np.where(school % 2, "north", "south"),
        event=(index + second * data.x + rng.logistic(size=len(data)) > 0).astype(int),
        rank=np.searchsorted([-1, 0, 1.2], index + rng.logistic(size=len(data))) + 1,
        kind=np.array(list("pqr"))[utilities.argmax(axis=1)],
        count=rng.poisson(np.exp(0.5 * index) * rng.gamma(2, 0.5, len(data))),
        score=index + rng.normal(size=len(data)),
    )


class GroupedCase(Case):
    """Its answers come from the table of coefficients alone. Effects b have the shape (..., rows, effects)."""

    def __init__(self, name, variant, folder=None):
        self.folder, self.name, self.variant, self.entry = folder, name, variant, ENTRIES[name]
        self.observes, self.chooses, self.trials = self.entry.observes, False, 1
        data = pupils_in_schools()
        self.data = self.observations = separated(data, name) if variant == "separated" else data
        self.people = self.weights = data.copies.to_numpy() if variant == "weighted" else np.ones(len(data))
        self.fit = self.refit()

    def refit(self, right=RIGHT, data=None, random=None, **options):
        random = RANDOM[self.name] if random is None else random
        method = {"method": "ml"} if self.name == "linear" and random else {}
        return super().refit(" + ".join(filter(None, [right, random])), data, **method | options)

    def without_last_effect(self):
        return self.refit(random="(1 | school)" if self.name == "logit" else "")

    @cached_property
    def moved(self):
        fits = [fit._fitted for fit in Case.moved.func(self)]
        return [pt.Fit(type(each)(**vars(each) | {"model": each.model.at(each.estimate.theta)})) for each in fits]

    def table(self, fit):
        inner = fit._fitted
        parameters = inner.model.parameters
        return pd.Series(inner.values(parameters.loadings, parameters.shift), self.coef.index).clip(-300, 300)

    def covariance(self, fit):
        table = self.table(fit)
        sds, correlations = (table[table.index.str.contains(part, regex=False)].to_numpy() for part in ("sd[", "cor["))
        return np.outer(sds, sds) * np.where(np.eye(len(sds)), 1.0, correlations.sum())

    def sigma(self, fit):
        return np.exp(fit._fitted.estimate.theta[-1])

    def conditional(self, fit, b):
        """The predictions (..., rows, outcomes), and each row's log-likelihood."""
        table, data = self.table(fit), self.data
        columns = {"Intercept": 1, "x": data.x, "f[b]": data.f == "b", "f[c]": data.f == "c", "g[v]": data.g == "v"}

        def index(prefix=""):
            return np.asarray(sum(table.get(prefix + term, 0) * values for term, values in columns.items()))

        eta = index() + b[..., 0]
        if self.name == "linear":
            return eta[..., None], stats.norm.logpdf(data.score, eta, self.sigma(fit))
        if self.name == "negbin":
            size = 1 / table["alpha"]
            return np.exp(eta)[..., None], stats.nbinom.logpmf(data["count"], size, size / (size + np.exp(eta)))
        if self.name == "logit":
            eta = eta + b[..., 1] * data.x.to_numpy()
            return special.expit(eta)[..., None], special.log_expit(np.where(data.event, eta, -eta))
        if self.name == "ordered":
            below = special.expit(table[["1|2", "2|3", "3|4"]].to_numpy() - eta[..., None])
            chances = np.diff(below, prepend=0, append=1)
        else:
            others = np.column_stack([index("[q]"), index("[r]")]) + b
            chances = special.softmax(np.concatenate([0 * others[..., :1], others], axis=-1), axis=-1)
        with np.errstate(divide="ignore"):
            return chances, np.log((chances * self.observed).sum(axis=-1))

    def by_school(self, logs):
        return (logs * self.weights).reshape(*logs.shape[:-1], SCHOOLS, PUPILS).sum(axis=-1)

    def on_grid(self, fit):
        """The trapezoid rule: its weights, and the results of `conditional` at its nodes."""
        variances, axes = np.linalg.eigh(self.covariance(fit))
        axis = np.arange(-6.6, 6.7, 0.15 if len(axes) == 1 else 0.3)
        nodes = np.stack(np.meshgrid(*[axis] * len(axes)), axis=-1).reshape(-1, len(axes))
        nodes = nodes[np.linalg.norm(nodes, axis=1) < 6.7]
        effects = nodes * np.sqrt(variances.clip(0)) @ axes.T
        return special.softmax(-(nodes**2).sum(axis=1) / 2), *self.conditional(fit, effects[:, None])

    def school_logliks(self, fit):
        weights, _, logs = self.on_grid(fit)
        return special.logsumexp(self.by_school(logs), axis=0, b=weights[:, None])

    def averaged(self, fit):
        weights, values, _ = self.on_grid(fit)
        return np.tensordot(weights, values, 1)

    def curvatures(self, fit):
        """Each school's mode, and the inverse curvature there, by Newton's method on differences."""
        prior = self.covariance(fit)
        width, step = len(prior), 1e-3
        shifts, b = step * np.eye(width), np.zeros((SCHOOLS, width))

        def gradient(b):
            around = (b + np.stack([shifts, -shifts])[:, :, None]).repeat(PUPILS, axis=-2)
            up, down = self.by_school(self.conditional(fit, around)[1])
            return ((up - down) / (2 * step)).T

        for _ in range(7):
            information = np.stack([gradient(b - shift) - gradient(b + shift) for shift in shifts], -1) / (2 * step)
            inverse = np.linalg.inv(np.eye(width) + prior @ information)
            b = b + np.einsum("gab,gb->ga", inverse, gradient(b) @ prior - b)
        return b, inverse @ prior

    def modes(self, fit):
        modes, covariances = self.curvatures(fit)
        return modes, np.sqrt(covariances.diagonal(axis1=1, axis2=2))

    def in_group(self, school, rows):
        """The first rows' predictions under each of the `moved` fits, and the variances that the effects add."""
        modes = [self.curvatures(fit) for fit in self.moved]

        def predicted(fit, b):
            return self.conditional(fit, b)[0][:rows].ravel()

        values = np.array([predicted(fit, b[school]) for fit, (b, _) in zip(self.moved, modes, strict=True)])
        mode, covariance = (part[school] for part in modes[0])
        slopes = [predicted(self.fit, mode + h) - predicted(self.fit, mode - h) for h in 1e-4 * np.eye(len(mode))]
        return values, np.einsum("an,ab,bn->n", slopes, covariance, slopes) / 4e-8

    def intraclass(self, fit):
        variances = self.covariance(fit).diagonal()[: 2 if self.name == "multinomial" else 1]
        if self.name != "negbin":
            return variances / (variances + (self.sigma(fit) ** 2 if self.name == "linear" else LOGISTIC_VARIANCE))
        # Log-normal means have closed forms.
        mean = np.exp(self.average(np.log(self.conditional(fit, np.zeros(1))[0])) + variances / 2)
        between = mean**2 * np.expm1(variances)
        return between / (between + mean + self.table(fit)["alpha"] * mean**2 * np.exp(variances))


def loglik(case, result):
    close(result, case.school_logliks(case.fit).sum(), 0, 3e-4)


def vcov(case, result):
    """The estimates are at the maximum, and their covariance is the inverse curvature, or the sandwich around it."""
    plain = GroupedCase(case.name, "plain") if case.variant == "clustered" else case
    logs = np.array([plain.school_logliks(fit) for fit in plain.moved])
    up, down = np.split(logs[1:], 2)
    scores = (up - down) / 2e-3
    close(scores.sum(axis=1), 0, atol=5e-4)
    if case.name == "linear":
        # By custom its coefficients are taken as uncorrelated with the variances, which its own tests check.
        return
    close((up + down - 2 * logs[0]).sum(axis=1) / 1e-6, -1, 3e-3)
    finite = np.isfinite(case.coef.std_error).to_numpy()
    up, down = np.split(plain.moved_coefficients.loc[:, finite].to_numpy()[1:], 2)
    jacobian = (up - down) / 2e-3
    meat = scores @ scores.T * SCHOOLS / (SCHOOLS - 1) if "cluster" in OPTIONS.get(case.variant, {}) else None
    wanted = jacobian.T @ jacobian if meat is None else jacobian.T @ meat @ jacobian
    close(result.loc[finite, finite], wanted, 3e-3, 1e-4)


def predict(case, result):
    close(case.by_observation(result), case.averaged(case.fit), 2e-5, 1e-7)


def formula(case, result):
    assert result == f"{case.entry.outcome} ~ {RIGHT} + {RANDOM[case.name]}"


def measures(case, result):
    close(result[["loglik", "aic", "nobs"]], [case.fit.loglik, case.fit.aic, case.fit.nobs])
    close(result.model_statistic, case.fit.wald(["x", "f", "g"]).statistic[0])


def terms(case, result):
    row = result.set_index("term").loc["f"]
    if row.method == "lr":
        close(row.statistic, 2 * (case.fit.loglik - case.refit("x + g").loglik), 0, 1e-3)
    else:
        close(row.statistic, case.fit.wald("f").statistic[0])


def simulate(case, result):
    """A school's pupils share its new effects, so the schools' totals are what is independent."""
    gaps = case.by_school((case.as_numbers(result) - case.predicted).T)
    assert (abs(gaps.sum(axis=1)) < 3 * np.linalg.norm(gaps, axis=1)).all() and not result.equals(case.fit.simulate())


def coef(case, result):
    rows = result[result.term.isin(["x", "f[b]"])]
    close(rows.std_error**2, np.diag(case.fit.vcov())[rows.index])
    close(rows.p_value, 2 * stats.t.sf(abs(rows.statistic), rows.get("df", np.inf)))
    spreads = result[result.term.str.startswith("sd[")]
    close(spreads.conf_low * spreads.conf_high, spreads.estimate**2)


def auc(case, result):
    """There are too few schools for an error."""
    close(result.estimate, areas_by_pairs(case), 1e-4)
    assert result.std_error.isna().all()


OWN_CHECKS = {
    "auc": auc,
    "simulate": simulate,
    "coef": coef,
    "loglik": loglik,
    "vcov": vcov,
    "predict": predict,
    "formula": formula,
    "stats": measures,
    "test_terms": terms,
}
"""In place of those that take the rows for independent."""
