"""The model functions. Each is a signature, a docstring and one call.

Every one spells out the options that all models share, so that editors and type checkers see them.
"""

from collections.abc import Callable

from polytome.api.fit import Fit
from polytome.api.models.categories import (
    beta_binomial,
    binary,
    binomial,
    multinomial,
    one_vs_rest,
    ordered,
    pairwise_logits,
)
from polytome.api.models.choice import (
    conditional_logit,
    latent_class_logit,
    mixed_logit,
    multinomial_probit,
    nested_logit,
    ranked_logit,
)
from polytome.api.models.counts import hurdle, negbin, poisson, zero_inflated, zero_truncated
from polytome.api.models.quantities import fractional, linear

_FUNCTIONS: tuple[Callable[..., Fit | dict[str, Fit]], ...] = (
    multinomial,
    ordered,
    binary,
    binomial,
    beta_binomial,
    fractional,
    poisson,
    negbin,
    zero_inflated,
    hurdle,
    zero_truncated,
    linear,
    conditional_logit,
    nested_logit,
    mixed_logit,
    latent_class_logit,
    multinomial_probit,
    ranked_logit,
    pairwise_logits,
    one_vs_rest,
)
MODELS = {function.__name__: function for function in _FUNCTIONS}
"""In the order in which the command line and the reference list them."""
