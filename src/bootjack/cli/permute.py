"""``bootjack permute``."""

from dataclasses import dataclass
from typing import Annotated, Any

from bootjack.api.permutation import permutation_test
from bootjack.cli.compare import by_column, find_label
from bootjack.cli.job import Job
from bootjack.cli.options import (
    WHOLE,
    Columns,
    Design,
    File,
    Reading,
    Running,
    Statistics,
    given,
    listed,
    option,
    section,
)
from bootjack.cli.output import KeptOutput
from bootjack.inputs.files.source import noted
from bootjack.results.presented import Presented
from bootjack.statistics.catalog import columns_read


@section("What is shuffled", 1)
@dataclass(frozen=True)
class Shuffled:
    by: Annotated[str | None, option("The column whose labels say which group a row is in.")] = None
    groups: Annotated[
        list[str] | None, listed("The labels to test, in order. Without it, all, in sorted order.")
    ] = None
    paired: Annotated[
        bool | None,
        option("Without --by, each column is a group. Say whether a row is one subject."),
    ] = None
    association: Annotated[
        bool | None,
        option("Shuffle the first column against the others, as is done for a correlation."),
    ] = None


@section("The test", 4)
@dataclass(frozen=True)
class Testing(Running):
    alternative: Annotated[
        str | None,
        option(
            "two-sided, or less or greater: the first group, against the second.", "alternative"
        ),
    ] = None
    studentize: Annotated[
        bool | None,
        option("Allow for unequal spreads, unless --no-studentize asks for the classical test."),
    ] = None
    n_resamples: Annotated[
        int | None, WHOLE, option("The permutations to draw. If there are fewer, all are used.")
    ] = None


def permute(
    file: File,
    /,
    *,
    stat: Statistics = None,
    columns: Columns = None,
    shuffled: Shuffled = Shuffled(),
    design: Design = Design(),
    testing: Testing = Testing(),
    output: KeptOutput = KeptOutput(),
    reading: Reading = Reading(),
) -> Job:
    """A permutation test of whether groups differ, or columns are related.

    For example:

      bootjack permute trial.csv --columns score --by arm --strata site

      bootjack permute weights.xlsx --columns after before --paired --alternative less

      bootjack permute law.csv --stat correlation --columns LSAT GPA --plot shuffles.png
    """

    def work(keywords: dict[str, Any]) -> Presented:
        keywords |= given(design) | given(shuffled)
        by, read = shuffled.by, columns_read(statistics := keywords.get("statistic"), columns)
        roles = design.roles([by] if by else [], statistics, read)
        data = reading.read(file, read, roles)
        if by and shuffled.groups:
            keywords["groups"] = [find_label(data.others[by], name) for name in shuffled.groups]
        if not by and shuffled.paired is False and len(data.names) == 2:
            arms = [arm.data for arm in by_column(data, None, False)]  # they may differ in length
            return noted(permutation_test(tuple(arms), **keywords), *arms)
        return permutation_test(data, **keywords)

    return Job(work, file, stat, testing, output)
