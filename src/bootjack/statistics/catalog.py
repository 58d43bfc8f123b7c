"""How whatever the user passes as a statistic becomes a list of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, TypeAlias

from bootjack.core.calls import made_from, suggestion
from bootjack.core.errors import InputError

# Importing these registers their statistics.
from bootjack.statistics import (  # noqa: F401
    confusion,
    curves,
    metrics,
    moments,
    pairwise,
    quantiles,
    ranks,
    reliability,
    robust,
    survival,
)
from bootjack.statistics.functions import UserFunction
from bootjack.statistics.recognised import Recognised, recognised
from bootjack.statistics.registry import BUILT_INS, BuiltIn, built_in_name
from bootjack.statistics.statistic import Named, Statistic
from bootjack.statistics.tracing.expressions import Expression, is_expression, split_name

OneStatistic: TypeAlias = str | Statistic | Callable[..., Any]
StatisticLike: TypeAlias = OneStatistic | Sequence[OneStatistic] | Mapping[str, OneStatistic]


def built_ins() -> dict[str, BuiltIn]:
    """All of the registry, by name in the order of the alphabet."""
    return dict(sorted(BUILT_INS.items()))


def resolve(statistic: StatisticLike, nan_policy: str = "raise") -> list[Statistic]:
    if isinstance(statistic, Mapping):
        each = resolve(list(statistic.values()), nan_policy)
        return list(map(named, each, map(str, statistic)))
    several = statistic if isinstance(statistic, list | tuple) else [statistic]
    if not several:
        raise InputError("The list of statistics is empty. Name at least one, such as 'mean'.")
    resolved = [_resolve_one(one) for one in several]
    return list(map(_as_written, several, resolved)) if nan_policy == "propagate" else resolved


def _as_written(given: Any, statistic: Statistic) -> Statistic:
    """Nothing may stand in for a function, since it alone knows what to make of missing values."""
    if isinstance(statistic, Recognised):
        return UserFunction(**{f.name: getattr(statistic, f.name) for f in fields(UserFunction)})
    is_ours = not callable(given) or any(given is entry.make for entry in BUILT_INS.values())
    return statistic if is_ours else UserFunction(given)


def named(statistic: Statistic, name: str | None) -> Statistic:
    if name is None:
        return statistic
    if isinstance(statistic, UserFunction | Expression | Named):
        return replace(statistic, name=name)
    return Named(statistic, name)


def _resolve_one(statistic: Any) -> Statistic:
    is_declared = type(statistic) is UserFunction and statistic.trace and not statistic.at
    if is_declared and (known := recognised(statistic.function)):
        return replace(known, **vars(statistic))
    if isinstance(statistic, Statistic):
        return statistic
    if isinstance(statistic, str):
        name, text = split_name(statistic)
        return named(Expression.of(text) if is_expression(text) else _parse(text), name)
    for name, entry in BUILT_INS.items():
        if statistic is entry.make:
            return _parse(name)
        for function, options in entry.equivalents.items():
            if statistic is function:
                return entry.make(**options)
    if callable(statistic):
        return recognised(statistic) or UserFunction(statistic)
    raise InputError(
        f"The statistic is a {type(statistic).__name__}. Pass a name such as 'mean', a value from "
        "bootjack.stats, or a function. Two columns of data go in one tuple, (x, y)."
    )


def columns_read(statistics: Sequence[Statistic] | None, columns: Any) -> Any:
    """Those that were chosen, or else those that the statistics name, if they all do."""
    expressions = [s for s in statistics or () if isinstance(s, Expression)]
    if columns is not None or not statistics or len(expressions) < len(statistics):
        return columns
    return list(dict.fromkeys(name for own in expressions for name in own.columns))


def class_columns(statistics: Sequence[Statistic] | None, columns: Any = None) -> Sequence[int]:
    """The places of the columns that any of the statistics reads as classes, which may be text."""
    return sorted({k for own in statistics or () for k in own.class_columns(columns or ())})


def take_text(statistics: Sequence[Statistic] | None, columns: Any) -> bool:
    """Whether any of these columns may hold text, as they may for the user's own functions."""
    return bool(statistics and columns) and all(type(s) is UserFunction for s in statistics or ())


def _parse(text: str) -> Statistic:
    """A name, with any options in brackets: "median", "quantile(0.1, 0.9)"."""
    name = built_in_name(text)
    if name not in BUILT_INS:
        hint = suggestion(name, BUILT_INS)
        raise InputError(f"There is no statistic {text!r}. {hint}Use {', '.join(built_ins())}.")
    advice = "Write them in brackets, as in 'quantile(0.9)' or 'trimmed_mean(0.1)'."
    return made_from(text, name, BUILT_INS[name].make, advice)
