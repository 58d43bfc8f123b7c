"""The rows that another library's model used, and the sample that they make."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bootjack.core.arrays import Floats, Indices
from bootjack.core.errors import InputError
from bootjack.core.messages import keyword
from bootjack.inputs.arguments import adopt, exact
from bootjack.inputs.designs import encode, is_nested, with_two_clusterings
from bootjack.inputs.samples import sample_of
from bootjack.inputs.tables import Reader, is_name, kept_name, tables

_SMALL_STRATA = 10


@dataclass(frozen=True, eq=False)
class Origin:
    """Where the model's `n` rows are in what it was given."""

    n: int
    frame: Any = None
    """In which `cluster` and `strata` are looked up: a row for each of the input's."""
    labels: Any = None
    """Of the rows, if they have a pandas index."""
    dropped: Indices = field(default_factory=lambda: np.empty(0, np.intp))

    @property
    def positions(self) -> Indices:
        return np.delete(np.arange(self.n + self.dropped.size), self.dropped)

    def among(self, size: int, index: Any) -> Indices | None:
        """The model's rows among so many: by their labels, or else by their number."""
        if (rows := self._located(index)) is not None:
            return rows
        if size == self.n + self.dropped.size:
            return self.positions
        return np.arange(size) if size == self.n else None

    def _located(self, index: Any) -> Indices | None:
        if not all(getattr(own, "is_unique", False) for own in (index, self.labels)):
            return None
        rows: Indices = index.get_indexer(self.labels)
        return rows if (rows >= 0).all() else None

    def column(self, role: str, value: Any) -> Any:
        """Given by name, or for the input's rows, or for those that the model used."""
        frame, is_pandas = self.frame, hasattr(self.frame, "iloc")
        if is_name(value) and not hasattr(frame, "columns"):
            raise InputError(
                keyword(role) + f" is {value!r}, but the model has no frame to find it in. Pass "
                "the frame as " + keyword("data") + ", or the labels as an array."
            )
        if is_name(value) and is_pandas and value in frame.columns:
            value = frame[value]
        column = adopt(frame, [value], role) if is_name(value) else adopt(value, None, role)
        if len(column.names) > 1:
            raise InputError(keyword(role) + " takes one column's name, or a single column.")
        index = getattr(value, "index", None)
        if is_pandas and len(column) == len(frame) > self.n and self._located(index) is None:
            index = frame.index  # the model took a subset
        if (rows := self.among(len(column), index)) is None:
            raise InputError(
                keyword(role) + f" has {len(column):,} labels, and the model has {self.n:,} rows. "
                "Give one for each row."
            )
        return exact(column)[rows]


class Drawn(NamedTuple):
    """A resample as the model had its data. A set of rows that was drawn twice is two sets."""

    rows: Indices
    frequencies: Floats | None = None
    groups: Indices | None = None
    matched: Indices | None = None


class Rows:
    """The model's rows as a `sample`. Its row k is the model's row `used[k]`."""

    def __init__(
        self,
        origin: Origin,
        design: Mapping[str, Any],
        covariates: Any = None,
        groups: Indices | None = None,
        matched: Indices | None = None,
        frequencies: Floats | None = None,
    ) -> None:
        """`design` holds the user's `strata` and `cluster`.

        The model takes the rows in each of its `groups` as dependent, so those are the clusters by
        default. Its `matched` sets have a baseline of their own, and count as groups if they are
        small. Whole `frequencies` are spelled out as repeated rows.
        """
        given, n, positions = with_two_clusterings({**design}), origin.n, origin.positions
        roles = {role: origin.column(role, v) for role, v in given.items() if v is not None}
        if groups is not None:
            roles.setdefault("cluster", groups)
        if matched is not None and n <= _SMALL_STRATA * (matched.max() + 1):
            roles.setdefault("cluster", matched)
        if matched is not None and not is_nested(
            matched, encode(roles.get("cluster", np.arange(n)))[0]
        ):
            matched = None
        if frequencies is not None and "cluster" not in roles and not (frequencies % 1).any():
            roles["frequency_weights"] = frequencies
        has_columns = covariates is not None and covariates.shape[1]
        (table,) = tables(covariates if has_columns else positions, None, True, Reader(), roles)
        for role, column in table.roles.items():
            if (missing := column.missing(0)).any():
                raise InputError(
                    keyword(role) + f" has no label for row {positions[missing.argmax()]}. Give "
                    "every row one, or fit the model without such rows."
                )
        table = replace(table, row_name=partial(kept_name, "row {}".format, positions))
        sample = sample_of(table, None, origin.dropped.size, Reader())
        self.used = np.arange(n) if sample.kept is None else sample.kept
        self.sample = replace(sample, kept=positions[self.used])
        self.origin, self.is_spelled_out = origin, "frequency_weights" in roles
        self._sets = groups, matched

    def drawn(self, rows: Indices | None = None, copies: Indices | None = None) -> Drawn:
        """From rows of the sample, by default all. `copies` numbers the drawn clusters."""
        own, counts = self.used if rows is None else self.used[rows], None
        if self.is_spelled_out:
            own, counts = np.unique(own, return_counts=True)
        sets = (None if codes is None else _relabelled(codes[own], copies) for codes in self._sets)
        return Drawn(own, None if counts is None else counts.astype(np.float64), *sets)


def _relabelled(codes: Indices, copies: Indices | None) -> Indices:
    wide = codes.astype(np.int64)
    return np.unique(wide if copies is None else copies << 32 | wide, return_inverse=True)[1]


def codes_of(labels: Any) -> Indices:
    """In the sorted order of the labels."""
    return encode(np.asarray(labels), sort=True)[0]


def taken(options: Mapping[str, Any], n: int, rows: Indices) -> dict[str, Any]:
    """Those options that have a value for each row follow their rows."""
    return {
        name: np.asarray(value)[rows] if getattr(value, "shape", ())[:1] == (n,) else value
        for name, value in options.items()
    }


def as_pandas(frame: Any) -> Any:
    import pandas as pd

    if isinstance(frame, pd.DataFrame):
        return frame
    return frame.to_pandas() if hasattr(frame, "to_pandas") else pd.DataFrame(frame)
