"""Permutation tests."""

from collections.abc import Sequence
from typing import Any

from bootjack.api.grouping import by_columns
from bootjack.api.keywords import redirects
from bootjack.core.errors import InputError
from bootjack.core.messages import keyword
from bootjack.core.random.words import RandomSource
from bootjack.engine.loop import uses_executor
from bootjack.engine.options import Options
from bootjack.engine.permutation import permute
from bootjack.engine.shuffling import CORRELATIONS, Shuffler, readings
from bootjack.inputs.arguments import column_names
from bootjack.inputs.designs import DesignColumns
from bootjack.inputs.files.source import is_stored, noted
from bootjack.inputs.pooled import as_samples
from bootjack.results.choices import Alternative, NanPolicy
from bootjack.results.permutation import NO_DIRECTION, PermutationTest
from bootjack.statistics.catalog import StatisticLike, columns_read, resolve
from bootjack.statistics.effects import EFFECTS


@redirects(
    permutation_type="For 'samples' use "
    + keyword("paired", True)
    + ", and for 'pairings' use "
    + keyword("association", True)
    + ".",
    vectorized="A function that takes `axis` is given batches.",
)
@uses_executor
def permutation_test(
    data: Any,
    statistic: StatisticLike = "mean",
    *,
    by: Any = None,
    paired: bool | None = None,
    studentize: bool = True,
    alternative: Alternative = "two-sided",
    association: bool | None = None,
    columns: Any = None,
    groups: Sequence[Any] | None = None,
    strata: Any = None,
    cluster: Any = None,
    frequency_weights: Any = None,
    sampling_weights: Any = None,
    n_resamples: int | None = None,
    nan_policy: NanPolicy = "raise",
    rng: RandomSource = None,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> PermutationTest:
    """A test of whether groups differ, or columns are related, by shuffling the data.

    Parameters
    ----------
    data : tuple of samples, or data as for `bootstrap`
        A tuple holds the groups, or the two columns of a statistic such as "correlation". Without
        `by`, so do the columns of a frame or a file.
    statistic : as for `bootstrap`
        One that reads a single sample is computed in each group, and the groups are compared. A
        function with an argument for each group, as in SciPy, is itself the comparison.
    by : column name, list of names, or array, optional
        The labels of the groups.
    paired : bool, optional
        Whether row i of each sample belongs to one subject, so that values are swapped only within
        a row. A single column is then taken as differences, whose signs are flipped.
    studentize : bool
        Whether to divide by a standard error in each permutation, so that groups with unequal
        spreads do not cause false alarms. False gives the classical test, and SciPy's p-values.
    alternative : {"two-sided", "less", "greater"}
        "greater" asks whether the first group is above the second, or the association positive.
    association : bool, optional
        Whether to shuffle the first column against the others. By default that is done for a
        statistic that measures how columns are related. The result says what was shuffled.
    groups : list of labels, optional
        Which groups of `by` to test, and in what order. By default all, in sorted order.
    strata : column name or array, optional
        Labels are shuffled only within each stratum, such as a site or a block.
    cluster : column name or array, optional
        The rows of a cluster keep one label. A cluster with rows in several groups, such as a
        subject who had each treatment, swaps its own labels.
    n_resamples : int, optional
        By default 9,999, and fewer for large data or a statistic with no formula for its standard
        error. If there are no more distinct permutations than that, each is used once.
        The other parameters are those of `bootstrap`.

    Examples
    --------
    >>> import bootjack as bj
    >>> treated = [94, 197, 16, 38, 99, 141, 23]
    >>> control = [52, 104, 146, 10, 51, 30, 40, 27, 46]
    >>> test = bj.permutation_test((treated, control), rng=1)
    >>> print(f"{test.estimate:.1f}, p = {test.p_value():.1f}")
    30.6, p = 0.3
    """
    options = Options.from_arguments(locals())
    if isinstance(statistic, str) and statistic in EFFECTS:
        raise InputError(f"{statistic} is an effect size. Test the mean, or a median.")
    if str(getattr(statistic, "__module__", "")).startswith("scipy.stats"):
        statistic = CORRELATIONS.get(getattr(statistic, "__name__", ""), statistic)
    statistics = resolve(statistic, nan_policy)
    data = as_samples(data, paired) if by is None else data
    if is_stored(data) or column_names(data[0] if type(data) is tuple and data else data):
        columns = columns_read(statistics, columns)
    design = DesignColumns(strata, cluster, frequency_weights, sampling_weights)
    if is_stored(data):
        from bootjack.api.stored import Request

        request = Request(statistics, columns, design, None, nan_policy, options, by)
        data = request.opened(data, "a permutation test needs all rows at once")
    if by is None and groups is not None:
        raise InputError(
            keyword("groups") + " chooses among labels, so give " + keyword("by") + "."
        )
    shuffler = Shuffler(data, statistics, columns, design.given(), nan_policy)
    if by is not None:
        shuffle = shuffler.by_labels(by_columns(by), groups, bool(paired), bool(association))
    else:
        shuffle = shuffler.without_labels(paired, association)
    if len(shuffle.names) > 2 and not shuffle.is_joint and alternative != "two-sided":
        raise InputError(NO_DIRECTION)
    found = permute(list(readings(shuffle, statistics, bool(studentize), options.seed)), options)
    return noted(PermutationTest.announced(shuffle, found, options), data)
