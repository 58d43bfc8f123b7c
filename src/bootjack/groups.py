"""Many analyses side by side, one for each group, as one analysis with a term for each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bootjack.analysis import Analysis
from bootjack.arrays import Floats
from bootjack.contracts import Demand, Estimator, Finding, Resamples, Scheme, Statistic, Term
from bootjack.engine.crews.hiring import lent_crew
from bootjack.engine.loop import available_cores, repeat
from bootjack.engine.track import Track
from bootjack.errors import InputError, RunError
from bootjack.inference.levels import resamples_for
from bootjack.options import Options
from bootjack.plan import analyse, require_room, usual_resamples
from bootjack.sample import Sample

_USUAL_REPLICATES = 20_000_000
"""With very many groups, each gets fewer resamples by default."""


@dataclass(frozen=True)
class Group:
    label: Any
    n: int
    dropped: int
    samples: Callable[[], list[Sample]]
    """Raises if the group cannot be used."""
    streams: tuple[str, ...]
    """One for each sample. A group that is compared with several others keeps its own."""


@dataclass(eq=False)
class Grouped(Analysis):
    groups: Sequence[Group] = ()
    """One for each term."""
    notes: Sequence[Finding] = ()

    def labelled(self, names: Sequence[str]) -> list[str]:
        labels = [str(group.label) for group in self.groups]
        if len(set(names) - {""}) == 1:
            return labels
        return [
            f"{label}: {name}" if name else label for label, name in zip(labels, names, strict=True)
        ]

    def own_findings(self) -> list[Finding]:
        return list(self.notes)

    def total_rows(self) -> int:
        rows = {
            stream: population.sample.observations
            for track in self.tracks
            for stream, population in zip(track.run.streams, track.run.populations, strict=True)
        }
        return sum(rows.values())

    def description(self) -> str:
        each = list(dict.fromkeys(track.population.description for track in self.tracks))
        return f"{each[0]}{' and the like' * (len(each) > 1)}, within each group"

    def rows_used(self) -> list[int]:
        return [group.n for group in self.groups]


def analyse_groups(
    groups: Sequence[Group],
    statistics: Sequence[Statistic],
    scheme: Scheme | None,
    options: Options,
    runs_user_code: bool,
    notes: Sequence[Finding] = (),
) -> Grouped:
    if options.precision:
        raise InputError(
            "All groups get the same number of resamples, so give n_resamples, not precision."
        )
    usual = min(
        usual_resamples(max(g.n for g in groups)), max(_USUAL_REPLICATES // len(groups), 1000) - 1
    )
    if options.simultaneous:
        usual = max(
            usual, resamples_for(options.confidence.tail / (len(groups) * len(statistics)), 10)
        )
    require_room(options.n_resamples or usual, len(groups))
    workers = options.workers or (1 if runs_user_code else available_cores())
    workers = crew.slots if (crew := lent_crew()) else workers
    # Many groups are shared among the threads; a few are each split among them.
    across = len(groups) >= 8 * workers and not (scheme and scheme.shares_passes)
    each = replace(options, usual_resamples=usual, simultaneous=False)
    each = replace(each, workers=1, progress=False) if across else each

    def job(start: int, stop: int) -> Any:
        outcomes = np.empty(stop - start, object)
        for k, group in enumerate(groups[start:stop]):
            try:
                own = replace(each, streams=group.streams)
                outcomes[k] = analyse(group.samples(), statistics, scheme, own)
            except RunError:
                raise
            except InputError as error:
                outcomes[k] = error
        return outcomes

    outcomes = (
        repeat(job, len(groups), 4, workers, options.progress, runs_user_code)
        if across
        else job(0, len(groups))
    )
    return _joined(groups, list(outcomes), options, list(notes))


def _joined(
    groups: Sequence[Group],
    outcomes: Sequence[Analysis | InputError],
    options: Options,
    notes: list[Finding],
) -> Grouped:
    sound = next((outcome for outcome in outcomes if isinstance(outcome, Analysis)), None)
    if sound is None:
        raise InputError(f"No group can be used. In group {groups[0].label!r}: {outcomes[0]}")
    nothing = replace(
        sound.tracks[0], estimator=_Nothing(), use_formula=False, error_function=None, first_term=0
    )
    nothing.replicates = np.full((1, sound.run.n_resamples), np.nan)
    tracks: list[Track] = []
    preferred: list[str] = []
    of_terms: list[Group] = []
    for group, outcome in zip(groups, outcomes, strict=True):
        if isinstance(outcome, Analysis):
            tracks.extend(outcome.tracks)
            preferred.extend(outcome.preferred or ())
            group = replace(group, n=outcome.total_rows())
            of_terms.extend([group] * len(outcome.evidence))
            notes.extend(replace(f, term=str(group.label)) for f in outcome.own_findings())
        else:
            tracks.append(nothing)
            preferred.append("none")
            of_terms.append(group)
            message = f"This group has no result. {str(outcome).splitlines()[0]}"
            notes.append(
                Finding(
                    "failed-group", message, "The others are not affected.", True, str(group.label)
                )
            )
    automatic = preferred if options.method == "auto" else None
    return Grouped(sound.run, tracks, options, automatic, of_terms, notes)


class _Nothing(Estimator):
    """Holds the place of a group that failed."""

    terms, demand, estimate = (Term("", robust=True),), Demand(), np.full(1, np.nan)

    def evaluate(self, *resamples: Resamples) -> Floats:
        return np.full((1, resamples[0].count), np.nan)

    def units(self, part: int) -> int:
        return 1

    def jackknife(self, part: int, start: int, stop: int) -> Floats:
        return np.full((1, stop - start), np.nan)
