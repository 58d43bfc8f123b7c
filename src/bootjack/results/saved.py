"""Records as strict JSON, and back. docs/saved.md describes the format."""

import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from bootjack.core.errors import Finding, InputError
from bootjack.engine.groups import name_of
from bootjack.results.record import WORDS, Curve, Estimates, Kept, Record, Row, as_columns
from bootjack.results.worded import PermutationRecord, StudyRecord, Worded

FORMAT = 2
SECOND_TABLES = {"comparison": "contrasts", "calibration": "calibration"}
"""For each kind that can follow another table, its key."""

_ESTIMATES = "term estimate standard_error bias low high method n low_error high_error"
_MODEL = f"{_ESTIMATES} model_standard_error p_value"
_COLUMNS = {
    "estimates": _ESTIMATES,
    "groups": f"{_ESTIMATES} group dropped",
    "comparison": f"{_ESTIMATES} a b p_value",
    "model": _MODEL,
    "validation": _ESTIMATES,
    "regression": _MODEL,
    "ranks": "term estimate rank low high share_best",
    "test": "term statistic degrees denominator_degrees p_value",
    "permutation": "term estimate expected test_statistic p_value adjusted_p_value n",
    "simulation": "term mean mean_error standard_error low high failed",
    "coverage": "n scheme method level term truth coverage coverage_error miss_low miss_low_error "
    "miss_high miss_high_error width width_error open failed",
    "power": "n scheme method level term effect power power_error",
    "calibration": "bandwidth k coverage length holds chosen",
}
"""Those that each kind must have. Any further ones hold numbers."""
_ALTERNATIVES = ("two-sided", "less", "greater")
_STUDIES = ("simulation", "coverage", "power", "calibration")
_APART = (
    "columns",
    "costly_columns",
    "version",
    "findings",
    "stored_methods",
    "stored_notes",
    "accounts",
    "curves",
    "hidden",
    "subject",
    "done",
    "replicates",
)


def as_json(records: Sequence[Record]) -> str:
    first, *others = records
    content = _table(first) | {SECOND_TABLES[other.kind]: _table(other) for other in others}
    content |= {"version": first.version, "format": FORMAT}
    return json.dumps(
        content, indent=None if first.replicates else 2, allow_nan=False, default=_plain
    )


def _table(record: Record) -> dict[str, Any]:
    settings = {f.name: getattr(record, f.name) for f in fields(record) if f.name not in _APART}
    rows = record.full_rows
    table = {
        "results": [{k: _strict(v, False) for k, v in row.items()} for row in rows],
        **{k: _strict(v) for k, v in settings.items() if v not in (None, "", ())},
        "findings": [asdict(finding) for finding in record.findings],
        "notes": [asdict(note) for note in record.notes],
        "methods": record.methods,
        "infinite": [
            {"row": k, "column": name, "value": str(value)}
            for k, row in enumerate(rows)
            for name, value in row.items()
            if isinstance(value, float) and math.isinf(value)
        ],
    }
    if curves := getattr(record, "curves", ()):
        table["curves"] = [asdict(curve) for curve in curves]
    if kept := record.replicates:
        table["replicates"] = {
            "values": list(kept.values),
            "degrees": list(kept.degrees),
            "are_joint": kept.are_joint,
        }
    return table


def _plain(value: Any) -> Any:
    """Replicates become a list one term at a time. A label, such as a date, becomes text."""
    if not isinstance(value, np.ndarray):
        return str(value)
    return value.tolist() if np.isfinite(value).all() else _strict(value.tolist())


def _strict(value: Any, spells_infinity: bool = True) -> Any:
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if not isinstance(value, float) or math.isfinite(value):
        return value
    return str(value) if spells_infinity and math.isinf(value) else None


class _Damage(Exception):
    """Says what is wrong with a file."""


class _Entry:
    """A value in a file, which knows its place there and can insist on its type."""

    def __init__(self, value: Any, place: str = "") -> None:
        self.value, self._place = value, place

    def require(self, condition: object, expected: str) -> Any:
        if not condition:
            raise _Damage(f"{self._place[1:]!r} should be {expected}")
        return self.value

    def __contains__(self, key: str) -> bool:
        return key in self.require(isinstance(self.value, dict), "an object")

    def __getitem__(self, key: str) -> "_Entry":
        place = f"{self._place}.{key}"
        if key not in self:
            raise _Damage(f"{place[1:]!r} is missing")
        return _Entry(self.value[key], place)

    def optional(self, key: str, read: Callable[["_Entry"], Any], default: Any = None) -> Any:
        return read(self[key]) if key in self else default

    def each(self, count: int | None = None) -> Iterator["_Entry"]:
        fits = isinstance(self.value, list) and count in (None, len(self.value))
        self.require(fits, "a list" if count is None else f"a list of {count:,}")
        return (_Entry(item, f"{self._place}[{k}]") for k, item in enumerate(self.value))

    def text(self) -> str:
        return str(self.require(isinstance(self.value, str), "text"))

    def one_of(self, *choices: str) -> str:
        return str(self.require(self.value in choices, f"one of {', '.join(choices)}"))

    def flag(self) -> bool:
        return bool(self.require(isinstance(self.value, bool), "true or false"))

    def whole(self, least: int = 0, most: float = 2.0**63) -> int:
        is_whole = type(self.value) in (int, float) and least <= self.value < most
        return int(self.require(is_whole and not self.value % 1, f"a whole number from {least}"))

    def number(self) -> float:
        if type(self.value) in (int, float) or self.value in ("inf", "-inf"):
            with suppress(OverflowError):
                return float(self.value)
        self.require(self.value is None, "a number")
        return math.nan

    def texts(self, count: int | None = None) -> tuple[str, ...]:
        return tuple(map(_Entry.text, self.each(count)))

    def flags(self, count: int) -> tuple[bool, ...]:
        return tuple(map(_Entry.flag, self.each(count)))

    def numbers(self, count: int | None) -> tuple[float, ...]:
        items = self.each(count)
        are_plain = set(map(type, self.value)) == {float}
        return tuple(self.value if are_plain else map(_Entry.number, items))

    def label(self) -> Any:
        self.require(not isinstance(self.value, dict), "a label")
        return tuple(map(_Entry.label, self.each())) if isinstance(self.value, list) else self.value


_READERS: dict[str, Callable[[_Entry], Any]] = {
    **dict.fromkeys(WORDS, _Entry.text),
    **dict.fromkeys(("n", "dropped"), _Entry.whole),
    **dict.fromkeys(("holds", "chosen"), _Entry.flag),
    "group": _Entry.label,
}


def from_json(content: bytes, title: str) -> list[Record]:
    """`title` names the file in messages."""
    remedy = "Give a file that bootjack saved as .json, unchanged, or run the analysis again."
    try:
        file = _Entry(json.loads(content))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{title} is not JSON, or is cut short ({error}). {remedy}") from None
    keys = file.value.keys() if isinstance(file.value, dict) else set()
    if len(keys & {"results", "seed", "findings", "methods", "version", "format"}) < 2:
        raise InputError(f"{title} is JSON, but not a result of bootjack. {remedy}")
    try:
        format = file.optional("format", lambda entry: entry.whole(2), 1)
        if format > FORMAT:
            raise InputError(
                f"{title} is in format {format}, and this version of bootjack reads up to format "
                f"{FORMAT}. Upgrade it: pip install --upgrade bootjack."
            )
        version = file["version"].text()
        records = [_record(file, format, version)]
        for kind, key in SECOND_TABLES.items():
            if key in file:
                records.append(_record(file[key], format, version))
                follows = "groups" if kind == "comparison" else "estimates"
                file[key].require([r.kind for r in records] == [follows, kind], f"a {kind} table")
        if records[0].kind == "calibration":
            raise _Damage("the calibration's own result is missing")
    except (_Damage, RecursionError) as damage:
        raise InputError(f"{title} is damaged: {damage}. {remedy}") from None
    return records


def _record(table: _Entry, format: int, version: str) -> Record:
    entries = list(table["results"].each())
    table["results"].require(entries, "a list of rows")
    kind = table["kind"].one_of(*_COLUMNS) if format > 1 else _first_kind(table, entries[0])
    rows, methods = _rows(entries, kind), table["methods"].text()
    for cell in table["infinite"].each() if format > 1 else ():
        row = rows[cell["row"].whole(0, len(rows))]
        numeric = [name for name in row if name not in _READERS or name == "group"]
        row[cell["column"].one_of(*numeric)] = float(cell["value"].one_of("inf", "-inf"))
    if format == 1:
        _open_first_limits(rows)
    if kind == "calibration":
        table["results"].require(any(row["chosen"] for row in rows), "a grid with a chosen row")
    lines = len(rows) * (1 + (kind == "permutation"))
    common: dict[str, Any] = {
        "kind": kind,
        "columns": as_columns(rows),
        "seed": table["seed"].whole(0, math.inf),
        "findings": tuple(map(_finding, table["findings"].each())),
        "by": table.optional("by", _Entry.text, ""),
        "replicates": table.optional("replicates", lambda entry: _kept(entry, lines)),
        "version": version,
        "stored_methods": methods,
        "stored_notes": table.optional("notes", lambda entry: tuple(map(_finding, entry.each()))),
    }
    if kind in ("ranks", "test"):
        return Worded(**common, details=table["details"].text())
    if kind == "permutation":
        return PermutationRecord(
            **common,
            details=table["details"].text(),
            alternative=table.optional("alternative", lambda e: e.one_of(*_ALTERNATIVES), ""),
            n_resamples=table["n_resamples"].whole(2),
            exact=table["exact"].flag(),
            studentized=table["studentized"].flags(len(rows)),
        )
    if kind not in _STUDIES:
        return Estimates(**common, **_settings(table, kind, rows))
    return StudyRecord(
        **common, details=table["details"].text() if format > 1 else _details(table, kind)
    )


def _rows(entries: Sequence[_Entry], kind: str) -> list[Row]:
    names = _COLUMNS[kind].split()
    entries[0].require(names[0] in entries[0], f"a row with a {names[0]!r}")
    further = [name for name in entries[0].value if name not in names]
    is_named = all(re.fullmatch(r"[a-z]\w*", name) and name not in _READERS for name in further)
    entries[0].require(is_named, "a row with bootjack's own columns")
    # Another program may have sorted the keys.
    *most, last = names if kind == "comparison" else [*names, *further]
    order = dict.fromkeys([names[0], *["at"] * ("at" in further), *most, *further, last])
    return [{n: _READERS.get(n, _Entry.number)(entry[n]) for n in order} for entry in entries]


def _settings(table: _Entry, kind: str, rows: Sequence[Row]) -> dict[str, Any]:
    level, count = table["level"].number(), len(rows)
    table["level"].require(0 < level < 1, "between 0 and 1")
    arms = table["arms"].texts(2) if kind == "comparison" else ()
    model = table["model"].text() if kind in ("model", "regression") or "model" in table else ""
    sizes = [row["n"] for row in rows]
    if kind == "groups":  # one that failed has no estimate, and its rows were not used
        sizes = [sum({r["group"]: r["n"] for r in rows if r["estimate"] == r["estimate"]}.values())]
    n = None if arms[:1] == ("each group",) else sizes[0]
    return {
        "level": level,
        "alternative": table["alternative"].one_of(*_ALTERNATIVES),
        "simultaneous": table["simultaneous"].flag(),
        "scheme": table["scheme"].text(),
        "resampling": table.optional("resampling", _Entry.text, ""),
        "n_resamples": table["n_resamples"].whole(2),
        "n_dropped": table["n_dropped"].whole(),
        "arms": arms,
        "labels": table.optional("labels", lambda e: e.texts(count)) or _first_labels(arms, rows),
        "by_columns": table.optional("by_columns", _Entry.texts, ()),
        "is_loss": table.optional("is_loss", lambda e: e.flags(count), ()),
        "adjusted_for": table.optional("adjusted_for", _Entry.text, ""),
        "model": model,
        "statistic": table.optional("statistic", _Entry.text, ""),
        "nulls": table.optional("nulls", lambda e: e.numbers(count)) or _first_nulls(kind, rows),
        "n": table.optional("n", _Entry.whole, n),
        "population_values": table.optional("population_values", lambda e: e.numbers(count)),
        "curves": table.optional("curves", lambda e: tuple(_curve(c, rows) for c in e.each()), ()),
        "dispersion": table.optional("dispersion", _Entry.number),
        "evaluation": table.optional(
            "evaluation", lambda e: e.one_of("compiled", "batched", "called")
        ),
    }


def _curve(entry: _Entry, rows: Sequence[Row]) -> Curve:
    own = tuple(row.whole(0, len(rows)) for row in entry["rows"].each())
    is_placed = own and all(math.isfinite(rows[k].get("at", math.nan)) for k in own)
    entry["rows"].require(is_placed, "a list of rows that have an 'at'")
    name, label, along = (entry[key].text() for key in ("name", "label", "along"))
    return Curve(name, label, along, entry["is_step"].flag(), own)


def _finding(entry: _Entry) -> Finding:
    term, row = entry["term"], entry["row"]
    return Finding(
        entry["code"].text(),
        entry["message"].text(),
        entry["remedy"].text(),
        entry["serious"].flag(),
        None if term.value is None else term.text(),
        None if row.value is None else row.whole(),
    )


def _kept(entry: _Entry, terms: int) -> Kept:
    lines = [line.numbers(None) for line in entry["values"].each(terms)]
    is_even = len(lines[0]) > 1 and len(set(map(len, lines))) == 1
    entry["values"].require(is_even, "lists of one length")
    degrees = entry["degrees"].numbers(terms)
    entry["degrees"].require(all(d == 0 or 1 <= d < 2.0**63 for d in degrees), "counts")
    return Kept(np.array(lines), degrees, entry["are_joint"].flag())


# The first format said less. What follows recovers the rest from what it did say.


def _first_kind(table: _Entry, row: _Entry) -> str:
    if "model" in table:
        is_own = " regression of " in (model := table["model"].text())
        return "regression" if is_own and not model.startswith("derived from") else "model"
    signs = {
        "chosen": "calibration",
        "coverage": "coverage",
        "power": "power",
        "mean": "simulation",
        "group": "groups",
        "model_standard_error": "model",
        "a": "comparison",
    }
    return next((kind for column, kind in signs.items() if column in row), "estimates")


def _open_first_limits(rows: Sequence[Row]) -> None:
    """It wrote null for infinity too. These columns were never NaN."""
    for row in rows:
        infinite = {"low": -math.inf, "high": math.inf, "length": math.inf}
        if len(rows) <= 100:
            infinite |= {"low_error": math.inf, "high_error": math.inf}
        if row.get("open"):
            infinite |= {"width": math.inf, "width_error": math.inf}
        row.update({k: v for k, v in infinite.items() if math.isnan(row.get(k, 0.0))})


def _first_labels(arms: Sequence[str], rows: Sequence[Row]) -> tuple[str, ...]:
    if "group" in rows[0]:
        return tuple(name_of(row["group"]) for row in rows)
    metric = re.compile(": (difference in|ratio of|lift in|cohens_d|hedges_g|cliffs_delta)")
    return tuple(metric.split(row["term"])[0] for row in rows if "each group" in arms[:1])


def _first_nulls(kind: str, rows: Sequence[Row]) -> tuple[float, ...]:
    if kind == "comparison":
        return tuple(
            float(math.isclose(r["estimate"] * r["b"], r["a"]) and r["a"] != 0) for r in rows
        )
    return (0.0,) * len(rows) if kind == "regression" else ()


def _details(table: _Entry, kind: str) -> str:
    found = re.search(r" by simulation: (.*) \(bootjack ", table["methods"].text(), re.DOTALL)
    table["methods"].require(found, "a methods sentence")
    details = found[1] if found else ""
    return details.rpartition("; ")[2] if kind in ("coverage", "power") else details
