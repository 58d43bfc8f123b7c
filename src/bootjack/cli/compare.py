"""``bootjack compare``, and its two arms: side by side in columns, or stacked with labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from bootjack.api import compare as library
from bootjack.cli.job import Job
from bootjack.cli.options import (
    CONTRAST_HELP,
    Adjust,
    Design,
    File,
    Inference,
    Reading,
    Resampling,
    Statistics,
    covariates_typed,
    given,
    listed,
    option,
    section,
    with_covariates,
)
from bootjack.cli.output import ResultOutput
from bootjack.core.arrays import Indices
from bootjack.core.errors import Finding, InputError, listing
from bootjack.engine.loop import using_executor
from bootjack.inputs.files.form import folded
from bootjack.inputs.files.source import ADJUSTED, PAIRED, Selection, Source, loaded, some_rows
from bootjack.inputs.tables import FileColumns, Note
from bootjack.results.presented import Presented
from bootjack.schemes.block import require_separate_series
from bootjack.statistics.catalog import columns_read
from bootjack.statistics.effects import EFFECTS


@dataclass(frozen=True)
class Arm:
    name: str
    data: FileColumns | Source


def labels_of(data: FileColumns | Source, by: str, keywords: dict[str, Any]) -> tuple[Any, int]:
    """And how many rows have none. Those of a file that is streamed take a pass of their own."""
    if not isinstance(data, Source):
        return data.others[by], int(data.others[by].isna().sum())
    import pandas as pd

    from bootjack.streaming.passes import Cutter, Passes
    from bootjack.streaming.survey import survey

    cutter = Cutter([by], None, "omit")
    with using_executor(keywords.get("executor")):
        found = survey(Passes(data, cutter, keywords.get("workers"), keywords.get("progress")))
    return pd.Series(list(found.groups), dtype=object, name=by), found.unlabelled


def find_label(labels: Any, typed: str) -> str:
    """The label as the file has it. Letter case matters only if two labels differ by no more."""
    known: list[str] = sorted(labels.dropna().unique())
    alike = [k for k in known if k == typed] or [k for k in known if folded(k) == folded(typed)]
    if len(alike) != 1:
        others = f"Its labels are {listing(known)}" if known else "It is empty"
        raise InputError(f"Column {labels.name!r} has no label {typed!r}. {others}.")
    return alike[0]


def arm_columns(
    names: Sequence[str], sides: Sequence[Sequence[int]] | None
) -> list[tuple[str, list[str]]]:
    """Each arm's name and columns. `sides` has their positions, unless there are just two."""
    if sides is None and len(names) != 2:
        raise InputError(
            f"There are two arms, but the columns are {listing(names)}. Name two with --columns, "
            "or split the rows with --by."
        )
    first, second = ([names[k] for k in side] for side in sides or ([0], [1]))
    return [
        (", ".join([column for column in own if column not in other] or own), own)
        for own, other in ((first, second), (second, first))
    ]


def by_column(data: FileColumns, sides: Sequence[Sequence[int]] | None, paired: bool) -> list[Arm]:
    arms = []
    for name, own in arm_columns(list(data.columns), sides):
        part = replace(data, columns={column: data.columns[column] for column in own})
        filled = np.any([_is_filled(values) for values in part.columns.values()], axis=0)
        # A sheet has no other way to hold a shorter arm than empty cells.
        if not paired and filled.any() and (spare := int(filled[::-1].argmax())):
            rows = np.arange(filled.size - spare)
            message = f"Arm {name!r} is shorter, and ends at {data.row_name(rows.size - 1)}."
            note = Note(Finding("shorter-arm", message, "The empty cells below are no rows of it."))
            part = replace(some_rows(part, rows), notes=[*data.notes, note])
        arms.append(Arm(name, part))
    return arms


def _two_labels(labels: Any, groups: Sequence[str] | None) -> list[str]:
    names = [find_label(labels, name) for name in groups or ()] or sorted(labels.dropna().unique())
    if len(set(names)) != 2:
        found = listing(list(dict.fromkeys(names))) if names else "no label"
        raise InputError(
            f"A comparison takes two labels from {labels.name!r}, not {found}. Name them with "
            "--groups, or compare all with bootjack ci --by and --baseline."
        )
    return names


def by_label(
    data: FileColumns | Source,
    by: str,
    groups: Sequence[str] | None,
    pair_by: str | None,
    keywords: dict[str, Any],
) -> list[Arm]:
    labels, count = labels_of(data, by, keywords)
    names = _two_labels(labels, groups)
    message = f"Rows with no label in {labels.name!r} are in neither arm: {count:,}."
    remedy, is_asked = "Give them a label to include them.", keywords.get("nan_policy") == "omit"
    notes = [Note(Finding("unlabelled-rows", message, remedy, not is_asked), count)] * (count > 0)
    if isinstance(data, Source):
        return [Arm(name, Selection(data, data.names, (by, name), notes)) for name in names]
    data = replace(data, notes=[*data.notes, *notes])
    rows: list[Indices] = [np.flatnonzero(labels.isin([name])) for name in names]
    if pair_by is not None:
        rows = _matched(data, data.others[pair_by], rows)
    else:
        require_separate_series(keywords.get("scheme"), *rows)
    return [Arm(name, some_rows(data, own)) for name, own in zip(names, rows, strict=True)]


def _matched(data: FileColumns, ids: Any, rows: Sequence[Indices]) -> list[Indices]:
    """Each arm's rows, in the same order of ids."""
    codes = ids.factorize()[0]
    for own, other in (rows, rows[::-1]):
        faults = {
            "is empty": codes[own] < 0,
            "comes twice in one arm": np.bincount(codes[own] + 1)[codes[own] + 1] > 1,
            "has no partner in the other arm": ~np.isin(codes[own], codes[other]),
        }
        for fault, found in faults.items():
            if found.any():
                row = int(own[found.argmax()])
                raise InputError(
                    f"At {data.row_name(row)}, {ids.name!r} is {ids.iloc[row] or ''!r}, which "
                    f"{fault}. Each id needs one row in each arm."
                )
    return [own[np.argsort(codes[own])] for own in rows]


def _is_filled(values: Any) -> Any:
    return ~np.isnan(values) if isinstance(values, np.ndarray) else values.notna()


@section("The two arms", 1)
@dataclass(frozen=True)
class Arms:
    columns: Annotated[
        list[str] | None,
        listed("The columns a and b; or with --by, those to split; or with --against, a's."),
    ] = None
    by: Annotated[str | None, option("The column whose labels say which arm a row is in.")] = None
    groups: Annotated[
        tuple[str, str] | None,
        option("The labels of a and of b. Without it, in sorted order.", allow_leading_hyphen=True),
    ] = None
    against: Annotated[
        list[str] | None, listed("The columns of b, for a statistic of several columns.")
    ] = None
    paired: Annotated[
        bool | None, option("The two values in each row belong together.", negative=())
    ] = None
    pair_by: Annotated[
        str | None, option("With --by: pair the rows that share a label in this column.")
    ] = None
    adjust: Adjust = None

    def __post_init__(self) -> None:
        if self.by is None and self.adjust:
            raise InputError("--adjust needs --by, since each row has covariates of its own.")
        if self.by is None and (self.groups or self.pair_by):
            raise InputError("--groups and --pair-by need --by, the column that names the arms.")
        if self.against and (self.by or not self.columns):
            raise InputError("--against goes with --columns, and not with --by.")
        if self.by and self.paired and not self.pair_by:
            raise InputError("Say which rows are pairs: give --pair-by and the column of ids.")

    def read(
        self, file: Path, reading: Reading, design: Design, keywords: dict[str, Any]
    ) -> list[Arm]:
        labels = [name for name in (self.by, self.pair_by) if name is not None]
        roles = design.roles(labels, keywords.get("statistic"), self.columns)
        if self.by is not None:
            data = reading.open(file, self.columns, with_covariates(roles, keywords["adjust"]))
            if self.pair_by or self.adjust:
                data = loaded(data, PAIRED if self.pair_by else ADJUSTED)
            return by_label(data, self.by, self.groups, self.pair_by, keywords)
        names, sides = self.columns, None
        if self.columns and self.against:  # the arms may share a column, such as the truth
            distinct = {folded(name): name for name in [*self.columns, *self.against]}
            names, keys = list(distinct.values()), list(distinct)
            sides = [[keys.index(folded(n)) for n in side] for side in (self.columns, self.against)]
            roles = replace(roles, classes=[k for own in sides for k in own[: len(roles.classes)]])
        data = reading.open(file, names, roles)
        if isinstance(data, Source) and not self.paired:
            return [Arm(name, Selection(data, own)) for name, own in arm_columns(data.names, sides)]
        return by_column(loaded(data, PAIRED), sides, bool(self.paired))


def compare(
    file: File,
    /,
    *,
    stat: Statistics = None,
    contrast: Annotated[str | None, option(f"Of a against b: {CONTRAST_HELP}")] = None,
    which: Arms = Arms(),
    design: Design = Design(),
    resampling: Resampling = Resampling(),
    inference: Inference = Inference(),
    output: ResultOutput = ResultOutput(),
    reading: Reading = Reading(),
) -> Job:
    """The difference, ratio or lift of a statistic between two arms, with its p-value.

    For example:

      bootjack compare trial.csv --columns score --by arm --groups drug placebo

      bootjack compare weights.xlsx --columns after before --paired --plot change.pdf

      bootjack compare visits.csv --columns spend --by variant --cluster user --contrast lift

      bootjack compare users.csv --columns spend --by variant --adjust spend_before

      bootjack compare test.csv --stat auc --columns truth new --against truth old --paired
    """
    match stat:
        case [name] if name in EFFECTS and contrast is None:
            stat, contrast = None, name

    def work(keywords: dict[str, Any]) -> Presented:
        keywords |= given(design) | {"scheme": resampling.chosen()}
        keywords["adjust"] = covariates_typed(which.adjust)
        if contrast is not None:
            keywords["contrast"] = contrast
        statistics = keywords.get("statistic")
        read = columns_read(statistics, which.columns) if which.by else which.columns
        a, b = replace(which, columns=read).read(file, reading, design, keywords)
        result = library.compare(
            a.data, b.data, paired=bool(which.paired or which.pair_by), **keywords
        )
        return result.named(a.name, b.name)

    return Job(work, file, stat, inference, output)
