"""``bootjack ci``."""

from dataclasses import dataclass
from typing import Annotated, Any, cast

from bootjack.api.bootstrap import bootstrap
from bootjack.cli.compare import find_label, labels_of
from bootjack.cli.job import Job
from bootjack.cli.options import (
    CONTRAST_HELP,
    Adjust,
    Columns,
    Design,
    File,
    Inference,
    Reading,
    Resampling,
    Statistics,
    Test,
    covariates_typed,
    given,
    listed,
    option,
    section,
    with_covariates,
)
from bootjack.cli.output import ResultOutput
from bootjack.core.errors import InputError
from bootjack.inputs.files.source import ADJUSTED, loaded
from bootjack.results.presented import Presented
from bootjack.statistics.catalog import columns_read, resolve
from bootjack.statistics.effects import contrasts_of


@section("Groups, and comparing groups or terms", 1)
@dataclass(frozen=True)
class Groups:
    by: Annotated[list[str] | None, listed("Columns of labels: a result for each group.")] = None
    baseline: Annotated[
        list[str] | None,
        listed("Also compare each other group with this one. Give a label for each --by column."),
    ] = None
    pairwise: Annotated[
        bool | None, option("Instead of the table, compare all pairs.", negative=())
    ] = None
    ranks: Annotated[
        bool | None, option("Instead of the table, give each rank with its interval.", negative=())
    ] = None
    test: Test = None
    within: Annotated[
        list[str] | None, listed("Columns of segments: groups are compared inside each.")
    ] = None
    contrast: Annotated[str | None, option(f"With --baseline or --pairwise: {CONTRAST_HELP}")] = (
        None
    )
    adjust: Adjust = None
    better: Annotated[
        list[str] | None,
        listed("With --ranks: higher or lower, once or for each statistic. Lower for a loss."),
    ] = None
    null: Annotated[
        list[str] | None,
        listed("With --test: values to test, or equal. Without it, equal groups or no effect."),
    ] = None

    @property
    def columns(self) -> list[str]:
        """All that define the groups."""
        return [*(self.by or ()), *(n for n in self.within or () if n not in (self.by or ()))]

    @property
    def compared(self) -> list[str]:
        return [name for name in self.by or () if name not in (self.within or ())]

    def __post_init__(self) -> None:
        has_pairs, is_test = self.baseline or self.pairwise, self.test is not None
        questions = sum(map(bool, (self.baseline, self.pairwise, self.ranks, is_test)))
        faults = {
            "Give only one of --baseline, --pairwise, --ranks and --test.": questions > 1,
            "--within needs other columns in --by, and --baseline, --pairwise, --ranks or "
            "--test.": self.within and not (questions and self.compared),
            "--baseline takes one label for each column in --by, apart from those of "
            "--within.": self.baseline and len(self.baseline) != len(self.compared),
            "--contrast compares groups, so give --by and --baseline too, or "
            "--pairwise.": self.contrast is not None and not has_pairs,
            "--adjust is for contrasts of groups, so give --by, and --baseline or "
            "--pairwise.": self.adjust and not (has_pairs and self.by),
            "--better goes with --ranks.": self.better and not self.ranks,
            "--null goes with --test.": self.null and not is_test,
            "--by takes up to 9 columns. Name each once.": self.by
            and not len(set(self.columns)) == len(self.columns) < 10,
        }
        if fault := next((message for message, holds in faults.items() if holds), None):
            raise InputError(fault)

    def answer(self, result: Any, baseline: tuple[str, ...], is_joint: bool) -> Presented:
        within = {"within": self.within} if self.within else {}
        pairs: dict[str, Any] = {
            "contrast": self.contrast or "difference",
            "simultaneous": is_joint,
        }
        pairs |= {"adjust": covariates_typed(self.adjust)} if self.adjust else {}
        if baseline:
            label = baseline if baseline[1:] else baseline[0]
            result = result.followed_by(result.contrasts(label, **pairs, **within))
        elif self.pairwise:
            result = result.pairwise(**pairs, **within)
        elif self.ranks:
            result = result.ranks(better=self.better or None, **within)
        elif self.test is not None:
            null = "equal" if self.null == ["equal"] else self.null
            result = result.test(self.test or None, null, **within)
        return cast(Presented, result)


def ci(
    file: File,
    /,
    *,
    stat: Statistics = None,
    columns: Columns = None,
    groups: Groups = Groups(),
    design: Design = Design(),
    resampling: Resampling = Resampling(),
    inference: Inference = Inference(),
    output: ResultOutput = ResultOutput(),
    reading: Reading = Reading(),
) -> Job:
    """The standard error, bias and confidence interval of a statistic.

    For example:

      bootjack ci law.csv --stat correlation --columns LSAT GPA --seed 1

      bootjack ci trial.xlsx --columns score --by arm --baseline placebo --plot arms.png

      bootjack ci users.csv --columns spend --by arm --baseline old --within os --adjust before

      bootjack ci errors.csv --columns forest boosting lasso --ranks --better lower

      bootjack ci visits.csv --stat ratio --columns clicks views --cluster user

      bootjack ci visits.csv --stat "ctr=sum(clicks)/sum(views)" "p95=quantile(latency, 0.95)"

      bootjack ci returns.csv --stat risk.py:weight --scheme block --report risk.html

      cat numbers.txt | bootjack ci - --stat median "quantile(0.1, 0.9)" --level 0.9
    """

    def work(keywords: dict[str, Any]) -> Presented:
        scheme, by = resampling.chosen(), groups.columns
        if groups.contrast is not None:
            contrasts_of(keywords.get("statistic") or resolve("mean"), groups.contrast, None)
        read = columns_read(statistics := keywords.get("statistic"), columns)
        roles = design.roles(by, statistics, read)
        data = reading.open(file, read, with_covariates(roles, covariates_typed(groups.adjust)))
        data = loaded(data, ADJUSTED) if groups.adjust else data
        pairs = zip(groups.compared, groups.baseline or (), strict=False)
        labels = tuple(
            find_label(labels_of(data, name, keywords)[0], typed) for name, typed in pairs
        )
        result = bootstrap(data, by=by or None, scheme=scheme, **given(design), **keywords)
        return groups.answer(result, labels, inference.simultaneous is not False)

    return Job(work, file, stat, inference, output)
