"""The bootstrap of a regression, a likelihood, a mediation analysis and a curve."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from bootjack.api.keywords import redirects
from bootjack.core.errors import InputError
from bootjack.core.messages import keyword
from bootjack.core.random.words import RandomSource
from bootjack.engine.loop import uses_executor
from bootjack.engine.options import Options
from bootjack.inference.methods import MethodName
from bootjack.inputs.arguments import collected
from bootjack.inputs.designs import DesignColumns, with_two_clusterings
from bootjack.inputs.files.form import formula_as_written
from bootjack.inputs.files.source import is_stored, noted
from bootjack.inputs.tables import FileColumns
from bootjack.models.design_matrix import likelihood_sample, model_data
from bootjack.models.families import family_of, fit_regression
from bootjack.models.likelihood import Likelihood, parameters
from bootjack.models.log_likelihood import Specification
from bootjack.models.mediation import all_columns, fit_mediation
from bootjack.models.nonlinear import NonlinearLeastSquares, as_columns, specification
from bootjack.models.regression_result import RegressionResult
from bootjack.models.result import ModelResult
from bootjack.results.choices import Alternative, FamilyName, NanPolicy
from bootjack.schemes import Parametric
from bootjack.schemes.scheme import Scheme


@redirects()
@uses_executor
def regress(
    formula: Any,
    data: Any,
    *,
    family: FamilyName = "gaussian",
    quantile: float | None = None,
    k: float | None = None,
    firth: bool = False,
    offset: Any = None,
    weights: Any = None,
    strata: Any = None,
    cluster: Any = None,
    frequency_weights: Any = None,
    sampling_weights: Any = None,
    scheme: Scheme | None = None,
    method: MethodName = "auto",
    level: float = 0.95,
    alternative: Alternative = "two-sided",
    simultaneous: bool = False,
    n_resamples: int | None = None,
    precision: float | None = None,
    n_inner: int | None = None,
    nan_policy: NanPolicy = "raise",
    rng: RandomSource = None,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> RegressionResult:
    """Standard errors, intervals and tests for the coefficients of a regression.

    Parameters
    ----------
    formula : str or array
        Such as ``"y ~ x * C(group) + log(z) + offset(log(t))"``. It runs as Python, so never take
        it from someone you do not trust. Or the response, if `data` is a matrix. For least squares,
        columns after a bar are fixed effects, which are absorbed: ``"y ~ d | firm + year"``.
    data : data frame, mapping, matrix, path or Dask frame
        A matrix gets an intercept, unless one of its columns is constant. For least squares, a
        large file or Dask frame is streamed.
    family : str
        "gaussian"; "poisson", "negative_binomial" or "gamma", with the log link; "binomial", with
        the logit; "huber"; or "quantile".
    quantile : float, optional
        For quantile regression. The default is the median.
    k : float, optional
        For Huber's regression: residuals count up to this many scales. The default is 1.345.
    firth : bool
        For the binomial family: Firth's penalty, which keeps estimates finite under separation.
    offset : name or array, optional
        Added to the linear predictor, such as the logarithm of an exposure.
    weights : name or array, optional
        Each row's precision. For the binomial family, its trials; the response is then a share.
    cluster : name or array, or a list of two, optional
        Rows that share a label may depend on each other. Two give crossed (two-way) clusters, as
        in ``["firm", "year"]``.
    scheme : value from `bootjack.schemes`, optional
        `Residual`, `Wild`, ``Parametric()``, `Bayesian`, or any that draws rows. The default draws
        rows or clusters. It is `Wild` for least squares on few clusters or with fixed effects, and
        a scheme that keeps every row if resamples would lack a level or be separated.

    The other parameters are those of `bootstrap`.

    Examples
    --------
    >>> import bootjack as bj
    >>> data = {"y": [2.1, 3.4, 1.9, 5.6, 4.4, 3.8, 2.7, 9.5], "x": [1, 3, 2, 4, 5, 3, 3, 8]}
    >>> result = bj.regress("y ~ x", data, rng=1)
    >>> result.terms, result.estimate.round(2).tolist()
    (('Intercept', 'x'), [0.2, 1.1])
    """
    options = Options.from_arguments(locals())
    chosen = family_of(family, quantile, k, firth)
    roles = DesignColumns(strata, cluster, frequency_weights, sampling_weights).given()
    roles = with_two_clusterings(roles)
    roles |= {r: v for r, v in (("offset", offset), ("weights", weights)) if v is not None}
    if is_stored(data):
        from bootjack.api.stored import stored_regression

        formula, data = stored_regression(formula, data, chosen, roles, scheme, nan_policy, options)
        if isinstance(data, RegressionResult):
            return data
    model = fit_regression(model_data(formula, data, roles, nan_policy), chosen, overwrite=True)
    return noted(RegressionResult.bootstrap(model, model.coefficients(), scheme, options), data)


@redirects()
@uses_executor
def fit(
    log_likelihood: Callable[..., Any],
    data: Any,
    start: Any,
    *,
    columns: Any = None,
    bounds: Any = None,
    gradient: Callable[..., Any] | None = None,
    simulate: Callable[..., Any] | None = None,
    strata: Any = None,
    cluster: Any = None,
    frequency_weights: Any = None,
    sampling_weights: Any = None,
    scheme: Scheme | None = None,
    method: MethodName = "auto",
    level: float = 0.95,
    alternative: Alternative = "two-sided",
    simultaneous: bool = False,
    n_resamples: int | None = None,
    precision: float | None = None,
    n_inner: int | None = None,
    nan_policy: NanPolicy = "raise",
    rng: RandomSource = None,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> ModelResult:
    """Maximum likelihood estimates for any model, with bootstrap standard errors and intervals.

    Parameters
    ----------
    log_likelihood : function
        ``log_likelihood(params, *columns)`` returns one value for each row. It may return their
        sum, which is slower and gives no sandwich standard errors.
    data : array, tuple of arrays, or data frame
        The function gets each array of a tuple, vector or matrix, or each column of a frame.
        If its arguments are all named after columns, it gets those.
    start : sequence or mapping
        Where the search begins. A mapping names the parameters, and `params` can then be indexed
        by those names as well.
    bounds : sequence or mapping of (low, high), optional
        None leaves a side open. The function is never called outside them.
    gradient : function, optional
        With the same arguments: a row of derivatives for each row of the data, or their sum.
    simulate : function, optional
        ``simulate(params, *columns, rng)`` returns a new first column, or a tuple of all columns.
        Giving it makes the parametric bootstrap the default scheme.

    The other parameters are those of `bootstrap`.

    Examples
    --------
    >>> import numpy as np, bootjack as bj
    >>> def poisson(params, y):
    ...     return y * np.log(params["rate"]) - params["rate"]
    >>> counts = [3, 1, 4, 1, 5, 9, 2, 6]
    >>> result = bj.fit(poisson, counts, {"rate": 1}, bounds={"rate": (0, None)}, rng=1)
    >>> print(f"{result.estimate:.3f}")
    3.875
    """
    options = Options.from_arguments(locals())
    specification = Specification.of(log_likelihood, start, bounds, gradient, simulate)
    design = DesignColumns(strata, cluster, frequency_weights, sampling_weights)
    sample = likelihood_sample(data, columns, specification.column_names, design, nan_policy)
    model = Likelihood(sample, specification)
    scheme = Parametric() if scheme is None and simulate else scheme
    return ModelResult.bootstrap(model, parameters(specification), scheme, options)


@redirects(sims="Use " + keyword("n_resamples") + ".")
@uses_executor
def mediate(
    mediators: str | Sequence[str],
    outcome: str,
    data: Any,
    *,
    treatment: str,
    values: Sequence[Any] | None = None,
    family: FamilyName | None = None,
    mediator_family: Literal["gaussian", "binomial"] | None = None,
    strata: Any = None,
    cluster: Any = None,
    frequency_weights: Any = None,
    sampling_weights: Any = None,
    scheme: Scheme | None = None,
    method: MethodName = "auto",
    level: float = 0.95,
    alternative: Alternative = "two-sided",
    simultaneous: bool = False,
    n_resamples: int | None = None,
    precision: float | None = None,
    n_inner: int | None = None,
    nan_policy: NanPolicy = "raise",
    rng: RandomSource = None,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> ModelResult:
    """How much of a treatment's effect passes through one or more mediators.

    The terms are "indirect", "direct" and "total", all in the outcome's own units. With several
    mediators, each also has its own, such as "indirect: m".

    Parameters
    ----------
    mediators : str or list of str
        A formula for each mediator, such as ``"m ~ x + age"``. Formulas run as Python, so never
        take them from someone you do not trust.
    outcome : str
        The outcome's formula, such as ``"y ~ x + m + age"``. It may have ``x:m``.
    data : data frame, mapping, path or Dask frame
        All models are fitted to the same rows.
    treatment : str
        The column whose effect is split. Each of its levels is compared with the first. For a
        number, the effects are those of one more unit.
    values : sequence, optional
        The treatment's numbers or levels to compare instead, each with the first.
    family, mediator_family : str, optional
        As in `regress`. By default "binomial" for a response of 0 and 1 or of two labels, and
        otherwise "gaussian".
    scheme : value from `bootjack.schemes`, optional
        Any that draws or weights rows.

    The other parameters are those of `bootstrap`.

    Examples
    --------
    >>> import numpy as np, bootjack as bj
    >>> x, noise, more = np.random.default_rng(1).normal(size=(3, 200))
    >>> data = {"x": x, "m": 0.5 * x + noise, "y": 0.2 * x + 0.4 * noise + more}
    >>> result = bj.mediate("m ~ x", "y ~ x + m", data, treatment="x", rng=1)
    >>> result.terms, bool(result.low[0] > 0)
    (('indirect', 'direct', 'total'), True)
    """
    options = Options.from_arguments(locals())
    texts = [*(mediators if isinstance(mediators, list | tuple) else [mediators]), outcome]
    if len(texts) < 2 or not all(isinstance(text, str) for text in texts):
        raise InputError("Give formulas for the mediator and the outcome: 'm ~ x', 'y ~ x + m'.")
    roles = DesignColumns(strata, cluster, frequency_weights, sampling_weights).given()
    roles = with_two_clusterings(roles)
    if is_stored(data):
        from bootjack.api.stored import formula_columns

        data = formula_columns(all_columns(texts), data, roles, options)
    if isinstance(data, FileColumns):
        texts = [formula_as_written(text, data.names) for text in texts]
        treatment = formula_as_written(f"`{treatment}`", data.names)[1:-1]
    families = [*[mediator_family] * (len(texts) - 1), family]
    model = fit_mediation(texts, families, collected(data), treatment, values, roles, nan_policy)
    result = ModelResult.bootstrap(model, model.quantities(), scheme, options)
    result = replace(result, _is_derived=True)
    return noted(result._with(statistic="effect", subject=model.account()), data)


@redirects(
    p0="Use `start`.",
    absolute_sigma="Leave it out: the size of the scatter is always taken from the data.",
    **dict.fromkeys(["maxfev", "jac"], "Leave it out, as none is needed."),
)
@uses_executor
def curve_fit(
    function: Callable[..., Any],
    x: Any,
    y: Any,
    start: Any = None,
    *,
    sigma: Any = None,
    bounds: Any = None,
    strata: Any = None,
    cluster: Any = None,
    frequency_weights: Any = None,
    sampling_weights: Any = None,
    scheme: Scheme | None = None,
    method: MethodName = "auto",
    level: float = 0.95,
    alternative: Alternative = "two-sided",
    simultaneous: bool = False,
    n_resamples: int | None = None,
    precision: float | None = None,
    n_inner: int | None = None,
    nan_policy: NanPolicy = "raise",
    rng: RandomSource = None,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> RegressionResult:
    """Nonlinear least squares, with intervals for the parameters, bands and predictions.

    Parameters
    ----------
    function : function
        ``function(x, *parameters)`` returns the curve at each x, as for SciPy's `curve_fit`. Its
        arguments name the terms. One that is written with NumPy is called for many resamples at
        once, with a column of numbers for each parameter, if a trial shows that it can be.
    x : array, or several
        For several variables: a tuple of arrays, an array of two dimensions, or a data frame.
        The function reads a frame's columns as ``x["dose"]`` or ``x[0]``.
    y : array
    start : sequence or mapping, optional
        Where the search for the parameters begins. By default each is 1, or within its bounds.
    sigma : array, optional
        The standard deviation of each y, or numbers in proportion to it.
    bounds : mapping from names to (low, high), or (lows, highs) as in SciPy, optional
        None leaves a side open. A parameter within ``(0, None)`` gets its interval on a log scale.
    scheme : value from `bootjack.schemes`, optional
        `Wild`, `Residual` and ``Parametric()`` keep every x. Any that draws rows can be used too.

    The other parameters are those of `bootstrap`.

    Examples
    --------
    >>> import numpy as np, bootjack as bj
    >>> def decay(t, height, rate):
    ...     return height * np.exp(-rate * t)
    >>> t, y = range(10), [10.3, 7.2, 5.6, 4.2, 2.8, 2.3, 1.5, 1.4, 0.8, 0.7]
    >>> result = bj.curve_fit(decay, t, y, [8, 0.1], rng=1)
    >>> result.terms, result.estimate.round(1).tolist()
    (('height', 'rate'), [10.2, 0.3])
    """
    options = Options.from_arguments(locals())
    stated = specification(function, start, bounds)
    roles = DesignColumns(strata, cluster, frequency_weights, sampling_weights).given()
    if np.ndim(sigma) > 1 or isinstance(sigma, str):
        raise InputError(
            "Give `sigma` as one number for each y. For related rows, use "
            + keyword("cluster")
            + "."
        )
    roles |= {"weights": sigma} if np.ndim(sigma) else {}
    is_tall = isinstance(x, np.ndarray) and x.ndim == 2 and x.shape[1] != np.size(y)
    data = model_data(y, as_columns(collected(x), is_tall), roles, nan_policy)
    if data.weights is not None:
        data = replace(data, weights=data.weights**-2)
    model = NonlinearLeastSquares(data, stated, is_tall)
    return RegressionResult.bootstrap(model, model.coefficients(), scheme, options)
