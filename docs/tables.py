"""Writes the registries' tables into the pages: python docs/tables.py

Each stands between <!-- table: its name --> and <!-- end -->, so that a page reads whole without
the site too.
"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path

from bootjack.inference.methods import METHODS
from bootjack.schemes.scheme import SCHEMES
from bootjack.statistics.catalog import built_ins
from bootjack.statistics.equivalents import EQUIVALENTS

DOCS = Path(__file__).parent


def signature(function) -> str:
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([own.replace(annotation=own.empty) for own in parameters]))


def statistics_table() -> Iterator[tuple[str, ...]]:
    yield "Name", "Its columns hold", "What it is"
    by_columns = sorted(
        built_ins().items(), key=lambda item: (item[1].columns.count, item[1].columns.words)
    )
    for name, own in by_columns:
        call = (name + signature(own.make)).removesuffix("()")
        others = [*own.aliases, *(f"{f.__module__}.{f.__name__}" for f in own.equivalents)]
        also = f" Also {', '.join(f'`{other}`' for other in others)}." * bool(others)
        yield f"`{call}`", own.columns.words, first_sentence(own.make) + also


def functions_table() -> Iterator[tuple[str, ...]]:
    yield "Module", "Functions"
    for module, table in EQUIVALENTS.items():
        names = sorted(name for name, own in table.items() if own.built_in)
        yield f"`{module}`", ", ".join(f"`{name}`" for name in names)


def methods_table() -> Iterator[tuple[str, ...]]:
    yield "Method", "Lower limit", "Due to"
    yield from ((f"`{name}`", own.formula, own.source) for name, own in METHODS.items())


def schemes_table() -> Iterator[tuple[str, ...]]:
    yield "In `bj.schemes`", "In the shell", "What it does", "For"
    for name, own in sorted(SCHEMES.items()):
        uses = ["statistics"] * own.for_data + ["regressions"] * own.for_models
        summary = first_sentence(own.scheme)
        yield f"`{own.scheme.__name__}`", f"`{name}`", summary, " and ".join(uses)


def first_sentence(thing) -> str:
    sentence = re.split(r"(?<=\.)\s", inspect.getdoc(thing))[0]
    return sentence.replace("\n", " ").replace("``", "`")


TABLES = {
    "statistics": statistics_table,
    "functions": functions_table,
    "methods": methods_table,
    "schemes": schemes_table,
}


def filled(match: re.Match) -> str:
    head, *rows = (f"| {' | '.join(cells)} |" for cells in TABLES[match[1]]())
    rule = "|---" * (head.count("|") - 1) + "|"
    return "\n".join([f"<!-- table: {match[1]} -->", "", head, rule, *rows, "", "<!-- end -->"])


def pages() -> dict[Path, str]:
    """What each page should hold."""
    marked = re.compile(r"<!-- table: (\w+) -->.*?<!-- end -->", re.DOTALL)
    return {page: marked.sub(filled, page.read_text("utf-8")) for page in DOCS.rglob("*.md")}


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
