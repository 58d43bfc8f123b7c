"""The bootstrap of a model that another library has fitted, and the validation of a predictor."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from bootjack.api.keywords import redirects
from bootjack.core.errors import InputError
from bootjack.core.machine import available_cores
from bootjack.core.random.words import RandomSource
from bootjack.engine.loop import uses_executor
from bootjack.engine.options import Options
from bootjack.inference.methods import MethodName
from bootjack.inputs.arguments import library_of
from bootjack.models.outside.adapter import Adapter
from bootjack.models.outside.refits import Refits, compiled
from bootjack.models.regression_result import RegressionResult
from bootjack.models.result import ModelResult
from bootjack.models.validation_result import Validation
from bootjack.results.choices import Alternative
from bootjack.schemes.scheme import Scheme
from bootjack.statistics.statistic import Statistic


@redirects()
@uses_executor
def refit(
    model: Any,
    data: Any = None,
    statistic: Callable[[Any], Any] | Statistic | None = None,
    *,
    fit_options: Mapping[str, Any] | None = None,
    strata: Any = None,
    cluster: Any = None,
    scheme: Scheme | None = None,
    method: MethodName = "auto",
    level: float = 0.95,
    alternative: Alternative = "two-sided",
    simultaneous: bool = False,
    n_resamples: int | None = None,
    precision: float | None = None,
    n_inner: int | None = None,
    rng: RandomSource = None,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> ModelResult:
    """Standard errors and intervals for a model of statsmodels, scikit-learn or lifelines.

    The model is fitted again to each resample, with the options that it had, and is itself left
    unchanged. It is refused if a refit to all the rows does not give its estimates. One that
    `regress` can fit gets compiled refits, and the result of a regression.

    Parameters
    ----------
    model : statsmodels result, scikit-learn estimator or pipeline, or lifelines fitter
        Already fitted. Its groups, such as the subjects of a mixed model, are resampled whole.
    data : data frame or tuple, optional
        What it was fitted to: the frame for a regression of lifelines, and for scikit-learn
        ``(X, y)``, or a frame whose one further column is y. A statsmodels result holds its rows.
    statistic : function, optional
        It gets each refitted model, and returns a number, an array or a mapping of named numbers.
        The default is the coefficients; for a mixed model, the fixed effects.
    fit_options : mapping, optional
        Arguments of the model's fit that it does not record, such as ``{"sample_weight": w}`` in
        scikit-learn, or ``{"alpha": 0.1}`` for the ``fit_regularized`` of statsmodels.
    strata, cluster : column name or array, optional
        Whole clusters are resampled, within each stratum.
    n_resamples : int, optional
        By default 1,999, or 9,999 for compiled refits.
    workers : int, optional
        By default all cores. Processes are started only if the refits are slow enough to gain.

    The other parameters are those of `bootstrap`.

    Examples
    --------
    >>> import bootjack as bj, statsmodels.formula.api as smf
    >>> data = {"y": [2.1, 3.4, 1.9, 5.6, 4.4, 3.8, 2.7, 9.5], "x": [1, 3, 2, 4, 5, 3, 3, 8]}
    >>> result = bj.refit(smf.ols("y ~ x", data).fit(), rng=1)
    >>> result.terms, result.estimate.round(2).tolist()
    (('Intercept', 'x'), [0.2, 1.1])
    """
    options = Options.from_arguments(locals())
    if callable(data) and statistic is None:
        data, statistic = None, data
    library, further = library_of(model), dict(fit_options or {})
    design, refitter = {"strata": strata, "cluster": cluster}, Refits
    adapter: Adapter
    if library == "statsmodels":
        from bootjack.models.outside.of_statsmodels import OfStatsmodels

        adapter = OfStatsmodels(model, data, further, design, statistic is not None)
    elif library == "lifelines":
        from bootjack.models.outside.of_lifelines import adapter_of

        adapter = adapter_of(model, data, further, design)
    elif library == "sklearn":
        from bootjack.models.outside.of_sklearn import OfSklearn, SklearnRefits

        adapter, refitter = OfSklearn(model, data, further, design, options.seed), SklearnRefits
        model = adapter.completed(model, statistic is None)
    else:
        raise InputError(
            f"`refit` takes a model of statsmodels, scikit-learn or lifelines, and this is a "
            f"{type(model).__name__}. For any other, give `bootstrap` a function that fits it."
        )
    scheme = scheme or adapter.scheme
    if statistic is None and (ours := compiled(adapter, model)):
        return RegressionResult.bootstrap(ours, ours.coefficients(), scheme, options)
    refits = refitter(adapter, model, statistic)
    return ModelResult.bootstrap(refits, refits.quantities, scheme, _for_slow_fits(options))


@redirects()
@uses_executor
def validate(
    model: Any,
    X: Any,
    y: Any,
    *,
    scoring: str | Callable[..., Any],
    fit_options: Mapping[str, Any] | None = None,
    strata: Any = None,
    cluster: Any = None,
    level: float = 0.95,
    alternative: Alternative = "two-sided",
    n_resamples: int | None = None,
    rng: RandomSource = None,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> Validation:
    """How well a scikit-learn model will score on new rows, with no rows set aside to test it.

    The whole model, with any scaling, selection and tuning in its pipeline, is fitted again to each
    resample. The result has five terms:

    - "apparent" is its score on the rows that it was fitted to, which flatters it.
    - "optimism" is the mean of a refit's score on its resample less its score on all the rows.
    - "corrected" is the apparent score less the optimism.
    - "out-of-bag" is the mean score of a refit on the rows that its resample lacks.
    - ".632+" lies between the apparent and out-of-bag scores, by how much the model overfits.

    Parameters
    ----------
    model : scikit-learn estimator or pipeline
        Fitted or not. It is left unchanged.
    X, y : array, data frame or anything else that the model takes
        `y` may also name a column of `X`.
    scoring : str or function
        The name of a scikit-learn scorer, such as "roc_auc"; a scorer, which gets
        ``(model, X, y)``; or a metric, which gets ``(y_true, y_pred)``. High or low may be better.
    fit_options : mapping, optional
        Further arguments of the model's fit. An array with a value for each row follows its rows.
    strata, cluster : column name or array, optional
        Whole clusters are resampled, so none has rows both in a fit and out of its bag. A column
        that is named here is no feature, unless the model was fitted with it.
    n_resamples : int, optional
        By default 1,999.
    workers : int, optional
        By default all cores. Processes are started only if the refits are slow enough to gain.

    The other parameters are those of `bootstrap`.

    Examples
    --------
    >>> import numpy as np, bootjack as bj
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = np.split(np.random.default_rng(1).normal(size=(60, 6)), [5], axis=1)
    >>> result = bj.validate(LinearRegression(), X, y.ravel(), scoring="r2", n_resamples=99, rng=1)
    >>> bool(result.estimate[0] > 0 > result.estimate[2])  # it explains nothing in new rows
    True
    """
    fixed = {"method": "expanded", "simultaneous": False, "precision": None, "n_inner": None}
    options = Options.from_arguments(locals() | fixed)
    if library_of(model) != "sklearn" or y is None:
        raise InputError(
            "`validate` takes a scikit-learn estimator or pipeline, its X and its y, and this is a "
            f"{type(model).__name__}{' without y' * (y is None)}."
        )
    from bootjack.models.outside.of_sklearn import OfSklearn
    from bootjack.models.outside.validation import validation

    design = {"strata": strata, "cluster": cluster}
    adapter = OfSklearn(model, (X, y), fit_options or {}, design, options.seed)
    return validation(adapter, scoring, _for_slow_fits(options))


def _for_slow_fits(options: Options) -> Options:
    return replace(options, usual_resamples=1999, workers=options.workers or available_cores())
