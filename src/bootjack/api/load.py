"""A saved result, opened again."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bootjack.core.errors import InputError
from bootjack.core.saving import source_paths
from bootjack.models.regression_result import RegressionResult
from bootjack.models.result import ModelResult
from bootjack.models.validation_result import Validation
from bootjack.results.comparison import Comparison
from bootjack.results.grouped import GroupedResult
from bootjack.results.jointly import JointTest, Ranks
from bootjack.results.permutation import PermutationTest
from bootjack.results.record import Record
from bootjack.results.result import Result
from bootjack.results.saved import from_json
from bootjack.studies.calibration import Calibration
from bootjack.studies.simulation import Simulation
from bootjack.studies.summaries import Coverage, Power

_CLASSES: dict[str, Any] = {
    own._kind: own
    for own in (
        Result,
        GroupedResult,
        Comparison,
        Ranks,
        JointTest,
        ModelResult,
        RegressionResult,
        Validation,
        PermutationTest,
        Simulation,
        Coverage,
        Power,
    )
}


def load(path: str | os.PathLike[str]) -> Any:
    """A result that was saved as JSON, by this version or an earlier one.

    It is of the class that was saved, with the same numbers, tables, findings, methods sentence,
    HTML page and forest plot. If it was saved with ``replicates=True``, it also has `replicates`,
    the distribution plot and `derive`. Whatever needs the data, such as another interval, raises
    an `InputError`. Nothing in the file is run.

    Examples
    --------
    >>> import bootjack as bj, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "mean.json")
    ...     bj.bootstrap([2.1, 3.4, 1.9, 5.6, 4.4, 3.8], rng=1).save(path)
    ...     print(f"{bj.load(path).estimate:.2f}")
    3.53
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"`load` got a {type(path).__name__}. Give the path of a .json file.")
    title = repr(os.fsdecode(path))
    try:
        content = Path(path).read_bytes()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"{title} cannot be read: {reason}. Check the path.") from None
    return restored(from_json(content, title), source_paths([path]))


def restored(records: Sequence[Record], sources: tuple[str, ...]) -> Any:
    first = _CLASSES[records[0].kind](records[0], _sources=sources)
    if len(records) == 1:
        return first
    second: Any = records[1]
    if second.kind == "calibration":
        return Calibration(second, first, _sources=sources)
    return first.followed_by(Comparison(second, _sources=sources))
