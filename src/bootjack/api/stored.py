"""What `bootstrap`, `compare` and `regress` do with a path or a Dask frame."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bootjack.api.grouping import by_columns, with_unlabelled
from bootjack.core.errors import InputError
from bootjack.core.machine import available_cores
from bootjack.core.messages import keyword
from bootjack.core.random.words import Stream
from bootjack.core.sample import Sample
from bootjack.engine.cluster import Computer
from bootjack.engine.loop import given_backend
from bootjack.engine.options import Options, several
from bootjack.engine.plan import analyse
from bootjack.inputs.arguments import column_names
from bootjack.inputs.designs import LABEL_ROLES, ONE_CLUSTERING, SECOND_CLUSTER, DesignColumns
from bootjack.inputs.files.dask_frames import FrameSource
from bootjack.inputs.files.form import Roles, formula_as_written
from bootjack.inputs.files.source import Selection, Source, is_dask_frame, is_stored, loaded, noted
from bootjack.inputs.formula import Formula, words_in
from bootjack.inputs.samples import check_size, gather
from bootjack.inputs.tables import Reader
from bootjack.models.glm import Family
from bootjack.models.regression_result import RegressionResult
from bootjack.results.comparison import Comparison
from bootjack.results.grouped import Recipe
from bootjack.results.result import Result
from bootjack.schemes.scheme import Scheme
from bootjack.statistics.catalog import class_columns, take_text
from bootjack.statistics.effects import contrasts_of
from bootjack.statistics.functions import UserFunction
from bootjack.statistics.statistic import Statistic
from bootjack.streaming.forms import Unstreamable, obstacle
from bootjack.streaming.passes import Cutter, Passes
from bootjack.streaming.reduction import Reduction
from bootjack.streaming.regression import WHOLE_COLUMNS, regress
from bootjack.streaming.samples import Prepared, Streaming


@dataclass(frozen=True)
class Request:
    statistics: Sequence[Statistic]
    columns: Any
    design: DesignColumns
    scheme: Scheme | None
    nan_policy: str
    options: Options
    by: Any = None
    _reduced: dict[str, Reduction] = field(default_factory=dict)

    @property
    def prepared(self) -> list[Statistic]:
        return [Prepared(statistic, k) for k, statistic in enumerate(self.statistics)]

    @property
    def _by(self) -> list[Any]:
        return [] if self.by is None else by_columns(self.by)

    def opened(self, data: Any, reason: str | None = None, name: str | None = None) -> Any:
        """A reduced source, or else data in memory. `reason` says why they must be."""
        if not is_stored(data):
            return data
        wanted = [] if self.columns is None else several("columns", self.columns)
        classes = class_columns(self.statistics, wanted)
        given = {**self.design.given(), **self.design.covariates}
        roles = replace(
            _roles(given, self._by), classes=classes, is_mixed=take_text(self.statistics, wanted)
        )
        if not isinstance(source := _opened(data, wanted, roles, self.options), Source):
            return source
        reason = reason or obstacle(self.design, self.scheme, self.options)
        if self.nan_policy == "propagate" and isinstance(self.statistics[0], UserFunction):
            reason = reason or "missing values are handed to a function only in memory"
        if reason:
            return loaded(source, reason)
        options, cutter = self.options, Cutter(self._by, self.design.cluster, self.nan_policy)
        passes = Passes(source, cutter, options.workers, options.progress)
        name = name or ("data" if self.by is None else "groups")
        try:
            stream = Stream.of(options.seed).child(name)
            self._reduced[name] = Reduction(passes, self.statistics, stream)
            return source
        except Unstreamable as cause:
            reason = str(cause)
        return loaded(source, reason)

    def sample(self, data: Any, name: str) -> Sample:
        """Of all rows of a source, or of an arm that is in memory."""
        if not isinstance(data, Source):
            return gather(data, self.columns, None, self.nan_policy, Reader(), self.design)[0]
        if not (groups := self._reduced[name].groups()):
            check_size(data.title, 0, 0)
        return groups[0].samples()[0]

    def bootstrap(self, source: Source) -> Result:
        samples = [self.sample(source, "data")]
        return Result.announced(analyse(samples, self.prepared, Streaming(), self.options))

    def groups(self) -> Recipe:
        reduction = self._reduced["groups"]
        if not (groups := reduction.groups()):
            raise InputError(
                "No row has a group label. Check the column named in " + keyword("by") + "."
            )
        recipe = Recipe(groups, self.prepared, Streaming(), False, list(map(str, self._by)))
        return with_unlabelled(recipe, reduction.unlabelled, self.nan_policy)

    def compare(self, a: Any, b: Any, contrast: str) -> Comparison:
        contrasts = contrasts_of(self.prepared, contrast, None)
        names = [data.names if isinstance(data, Source) else column_names(data) for data in (a, b)]
        if all(names) and names[0] != names[1] and self.columns is None:
            first, second = (list(map(str, each or ())) for each in names)
            if first != second and set(first) & set(second) and not isinstance(a, Selection):
                raise InputError(
                    "The arms' columns differ, or their order does. Name "
                    + keyword("columns")
                    + "."
                )
        samples = [self.sample(a, "a"), self.sample(b, "b")]
        return Comparison.announced(analyse(samples, contrasts, Streaming(), self.options))


def stored_regression(
    text: Any,
    data: Any,
    family: Family,
    roles: dict[str, Any],
    scheme: Scheme | None,
    nan_policy: str,
    options: Options,
) -> tuple[str, RegressionResult | Any]:
    """The formula as the file spells it, and the streamed result or else the data in memory."""
    if not isinstance(text, str):
        raise InputError("With a path or a Dask frame, give a formula such as 'y ~ x'.")
    named = replace(_roles(roles, ()), formula=text)
    source = _opened(data, words_in(text), named, options)
    text = formula_as_written(text, source.names) if isinstance(data, str | os.PathLike) else text
    if not isinstance(source, Source):
        return text, source
    formula = Formula.of(text, source.names, named.names)
    if formula.absorbed or SECOND_CLUSTER in roles:
        return text, loaded(source, "fixed effects and crossed clusters need all rows at once")
    design = DesignColumns(**{k: v for k, v in roles.items() if k not in ("offset", "weights")})
    reason = obstacle(design, scheme, options)
    if family != Family():
        reason = f"each {family.name} refit would read them several times"
    if options.method == "inverted" and design.cluster is None:
        reason = "the wild bootstrap of rows needs each one's leverage"
    if reason:
        return text, loaded(source, reason)
    passes = Passes(
        source, Cutter((), design.cluster, nan_policy), options.workers, options.progress
    )
    result = regress(passes, formula, roles, scheme, options)
    return text, noted(result, source) if result else loaded(source, WHOLE_COLUMNS)


def formula_columns(text: str, data: Any, roles: dict[str, Any], options: Options) -> Any:
    """Those that a formula names, in memory."""
    source = _opened(data, words_in(text), replace(_roles(roles, ()), formula=text), options)
    return loaded(source, "each refit would read them") if isinstance(source, Source) else source


def _roles(given: dict[str, Any], by: Sequence[Any]) -> Roles:
    if isinstance(names := given.get("cluster"), list | tuple) and 1 < len(names) < 4:
        raise InputError(ONE_CLUSTERING)
    if any(np.iterable(value) and not isinstance(value, str) for value in (*given.values(), *by)):
        raise InputError("With a path or a Dask frame, give labels and weights by column name.")
    labels = [name for role, name in given.items() if role in LABEL_ROLES]
    numbers = [name for role, name in given.items() if role not in LABEL_ROLES]
    return Roles([*by, *labels], numbers)


def _opened(data: Any, wanted: Sequence[Any], roles: Roles, options: Options) -> Any:
    """A source if the data are large, and otherwise all of them."""
    if is_dask_frame(data):
        data = FrameSource(
            data, wanted, roles, Computer.of(given_backend(), options.workers or available_cores())
        )
    elif not isinstance(data, Source):
        from bootjack.inputs.files.opening import open_path

        if not all(isinstance(name, str) for name in (*wanted, *roles.names)):
            raise InputError("The columns of a file go by their names. Give each as text.")
        data = open_path(os.fsdecode(data), wanted, roles)
    return data.collect() if isinstance(data, Source) and not data.is_large else data
