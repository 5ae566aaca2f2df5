"""The one error that users are meant to see."""

import difflib
import errno
import json
import os
import re
from collections.abc import Iterable
from numbers import Integral, Real

_NO_ROOM = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]
_NO_ROOM += ["iostream error", "failed writing file"]  # All that torch.save says of it.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class InputError(ValueError):
    """Bad input. Each argument is one line of the message: the place, the cause and the way out."""

    def __str__(self) -> str:
        return "\n".join(map(printable, self.args))


def printable(text: object) -> str:
    """Spell out the characters that a terminal would obey, line ends among them."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def full_disk(error: BaseException | None) -> bool:
    """Whether a write ran out of room, however the libraries on the way have wrapped that."""
    while error:
        if any(words in str(error) for words in _NO_ROOM):
            return True
        error = error.__cause__ or error.__context__
    return False


def quoted(text: object) -> str:
    """A user's text for a message: short, and on one line."""
    return json.dumps(str(text)[:200], ensure_ascii=False)


def check_at_least(least: float, **values: float | None) -> None:
    """Each value that is given must be a number, and a whole one if `least` is."""
    kind, noun = (Integral, "a whole number") if isinstance(least, int) else (Real, "a number")
    for name, value in values.items():
        if value is not None and not isinstance(value, kind):
            raise InputError(f"{name} is {quoted(value)}. Use {noun}.")
        if value is not None and not value >= least:
            raise InputError(f"{name} is {value}. Use {least:g} or more.")


def check_seconds(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not (isinstance(value, Real) and value > 0):
            raise InputError(f"{name} is {value}. Use a number of seconds above 0.")


def check_format(place: object, kind: str, found: object, known: int) -> None:
    if found != known:
        cause = f"{kind} format {found}, but this release reads format {known}"
        raise InputError(f"{place}: {cause}. Upgrade varselect.")


def missing_extra(feature: str, extra: str) -> str:
    return f'{feature} needs the {extra} extra. Run: pip install "varselect[{extra}]"'


def unknown_name(kind: str, name: object, known: Iterable[str]) -> str:
    """Say that `name` is unknown, and offer the nearest known name or a short list of them."""
    names = sorted(known)
    # Among many names, one that is merely similar is likely to mean something else.
    nearest = difflib.get_close_matches(str(name), names, 1, 0.75 if len(names) < 99 else 0.82)
    hint = f' Did you mean "{nearest[0]}"?' if nearest else ""
    if not nearest and len(names) <= 24:
        hint = f" Choose from {', '.join(names)}."
    return f"unknown {kind} {quoted(name)}.{hint}"
