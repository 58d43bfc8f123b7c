"""The bootstrap of a statistic, and its resamples on their own."""

from collections.abc import Callable, Iterable
from typing import Any, TypedDict, Unpack, overload

from bootjack.api.grouping import Grouping
from bootjack.api.keywords import redirects
from bootjack.core.errors import InputError
from bootjack.core.random.words import MAX_ROWS, RandomSource, seed_from
from bootjack.engine.loop import uses_executor
from bootjack.engine.options import MAX_REPLICATES, Options, whole_number
from bootjack.engine.plan import analyse, reader_for, resolve_scheme
from bootjack.engine.resampling import ResampleSequence
from bootjack.inference.methods import MethodName
from bootjack.inputs.arguments import column_names, library_of
from bootjack.inputs.designs import DesignColumns
from bootjack.inputs.files.source import Source, is_stored, noted
from bootjack.inputs.samples import gather
from bootjack.inputs.tables import Reader
from bootjack.results.choices import Alternative, NanPolicy
from bootjack.results.grouped import GroupedResult
from bootjack.results.result import Result
from bootjack.schemes.scheme import Scheme
from bootjack.statistics.catalog import StatisticLike, columns_read, resolve


class _Keywords(TypedDict, total=False):
    """Those of `bootstrap` apart from `by`, which decides the type of its result."""

    columns: Any
    paired: bool | None
    strata: Any
    cluster: Any
    frequency_weights: Any
    sampling_weights: Any
    scheme: Scheme | None
    method: MethodName
    level: float
    alternative: Alternative
    simultaneous: bool
    n_resamples: int | None
    precision: float | None
    standard_error: Callable[..., Any] | str | None
    n_inner: int | None
    nan_policy: NanPolicy
    rng: RandomSource
    workers: int | None
    executor: Any
    progress: bool | None


@overload
def bootstrap(
    data: Any, statistic: StatisticLike = ..., *, by: None = None, **options: Unpack[_Keywords]
) -> Result: ...
@overload
def bootstrap(
    data: Any,
    statistic: StatisticLike = ...,
    *,
    by: int | Iterable[Any],
    **options: Unpack[_Keywords],
) -> GroupedResult: ...
@redirects()
@uses_executor
def bootstrap(
    data: Any,
    statistic: StatisticLike = "mean",
    *,
    columns: Any = None,
    paired: bool | None = None,
    by: Any = None,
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
    standard_error: Callable[..., Any] | str | None = None,
    n_inner: int | None = None,
    nan_policy: NanPolicy = "raise",
    rng: RandomSource = None,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> Result:
    """The standard error, bias and confidence interval of a statistic.

    Parameters
    ----------
    data : sequence, array, series, data frame, tuple of them, path, or Dask frame
        Observations are rows, and rows stay together. Frames may be pandas, polars or Arrow, or a
        mapping from names to columns. A Parquet file, a folder of them, a CSV file or a Dask frame
        is streamed if it is large. For a function, rows may also be those of a sparse matrix or a
        tensor, or the items of a list, such as texts.
    statistic : str, value from `bootjack.stats`, function, or list or mapping of them
        Text names a built-in, or is an expression such as ``"sum(clicks) / sum(views)"``.
        A function gets a fresh resample of the types passed in, a tuple as separate arguments. It
        returns a number, an array or a mapping of named numbers. It is compiled if it is made of
        sums and quantiles, and otherwise called, on batches if it takes `axis`. Several statistics
        share their resamples, and a mapping's keys name them.
    columns : name or list of names, optional
        The columns of a frame to use, or their positions in a matrix.
    paired : bool, optional
        Whether the arrays of a tuple share their rows or are independent samples. It must be
        given with a function.
    by : column name, list of names, or array, optional
        Bootstrap each group on its own. The result has a term for each, and `contrasts`,
        `pairwise`, `ranks` and `test` compare the groups.
    strata, cluster : column name or array, optional
        Whole clusters are resampled, within each stratum. A function sees a new id for each drawn
        copy of a cluster.
    frequency_weights, sampling_weights : column name or array, optional
        How many observations each row is, or how much of the population it represents. With
        sampling weights, a function must take `weights` or `sample_weight`.
    scheme : value from `bootjack.schemes`, optional
        How to resample. The default draws rows with replacement.
    method : str
        The interval. "auto" chooses from the statistic and the data, and the result names its
        choice. The usual others are "percentile", "basic", "normal", "bc", "bca", "expanded",
        "studentized" and "double". The reference lists them all.
    level : float
        The confidence level, between 0 and 1.
    alternative : {"two-sided", "less", "greater"}
        "less" gives only an upper limit, and "greater" only a lower one.
    simultaneous : bool
        Whether the intervals of all terms must hold together.
    n_resamples : int, optional
        By default 9,999; fewer beyond 100,000 rows, and more for very high levels. Nested methods
        resample from a tenth of them to all of them again, by their cost.
    precision : float, optional
        In place of `n_resamples`: draw until the Monte Carlo error of every limit is at most this
        many standard errors, such as 0.01.
    standard_error : function or "bootstrap", optional
        For studentizing: a function with the statistic's arguments, or an inner bootstrap. The
        default is a built-in's own formula, or else an inner bootstrap.
    n_inner : int, optional
        Second-level resamples from each resample, for nested methods.
    nan_policy : {"raise", "omit", "propagate"}
        "omit" drops rows with a missing value before resampling, and reports how many.
        "propagate" hands missing values to a function, and no built-in then takes its place.
    rng : int or numpy.random.Generator, optional
        Fixes the result. Without it a seed is generated, and recorded as ``Result.seed``.
    workers : int, optional
        Threads for built-in statistics, by default all cores. Processes for a function, which by
        default runs in this one.
    executor : concurrent.futures.Executor or distributed.Client, optional
        Does the work in place of `workers`, with the same result. It is left running.
    progress : bool, optional
        By default a long run in a terminal or notebook shows how much time is left.

    Examples
    --------
    >>> import bootjack as bj
    >>> x = [2.1, 3.4, 1.9, 5.6, 4.4, 3.8, 2.7, 9.5, 3.1, 4.9]
    >>> result = bj.bootstrap(x, "mean", rng=1)
    >>> print(f"{result.estimate:.2f}, standard error {result.standard_error:.1f}")
    4.14, standard error 0.7
    """
    options = Options.from_arguments(locals())
    if any(hasattr(v, "fit") or hasattr(v, "params") for v in (data, statistic) if library_of(v)):
        raise InputError(
            "That is a model, and `bootstrap` takes data. Use bootjack.refit(model, data), which "
            "fits it again to each resample."
        )
    statistics = resolve(statistic, nan_policy)
    if is_stored(data) or column_names(data):
        columns = columns_read(statistics, columns)
    design = DesignColumns(strata, cluster, frequency_weights, sampling_weights)
    if by is not None:
        grouping = data, statistics, columns, paired, design, by, scheme, nan_policy, options
        return Grouping(*grouping).result()
    if is_stored(data):
        from bootjack.api.stored import Request

        request = Request(statistics, columns, design, scheme, nan_policy, options)
        if isinstance(data := request.opened(data), Source):
            return noted(request.bootstrap(data), data)
    reader = reader_for(statistics, scheme, columns)
    samples = gather(data, columns, paired, nan_policy, reader, design)
    return noted(Result.announced(analyse(samples, statistics, scheme, options)), data)


@redirects()
def resamples(
    data: Any,
    n_resamples: int = 9999,
    *,
    size: int | None = None,
    columns: Any = None,
    paired: bool | None = None,
    strata: Any = None,
    cluster: Any = None,
    frequency_weights: Any = None,
    scheme: Scheme | None = None,
    nan_policy: NanPolicy = "raise",
    rng: RandomSource = None,
) -> ResampleSequence:
    """Resamples to use as you like, each of the type that the data have.

    They are the ones that `bootstrap` gives a function that it calls, under the same seed. A
    compiled one may get others, which ``Result.resample`` rebuilds. `size` is the number
    of rows in each; the other parameters are those of `bootstrap`.

    Examples
    --------
    >>> import bootjack as bj
    >>> [len(resample) for resample in bj.resamples([1.0, 2.0, 6.0], 2, size=5, rng=1)]
    [5, 5]
    """
    n_resamples = whole_number("n_resamples", n_resamples, 1, MAX_REPLICATES)
    size = None if size is None else whole_number("size", size, 1, MAX_ROWS)
    design = DesignColumns(strata, cluster, frequency_weights)
    reader = Reader(has_function=True, only_functions=True)
    samples = gather(data, columns, paired, nan_policy, reader, design)
    populations = [resolve_scheme(scheme).bind(sample, size) for sample in samples]
    return ResampleSequence(populations, seed_from(rng), n_resamples)
