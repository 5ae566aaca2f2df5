"""Markdown in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

from varselect.errors import printable

# An underscore inside a word is plain already.
_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")


def escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", printable(" ".join(text.split())))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    first, *rest = (f"| {' | '.join(map(escape, cells))} |\n" for cells in (header, *rows))
    return first + "|:--" + "|--:" * (len(header) - 1) + "|\n" + "".join(rest)
