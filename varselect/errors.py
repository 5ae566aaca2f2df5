"""The one error that users are meant to see."""

import difflib
import errno
import json
import os
from collections.abc import Iterable

_NO_ROOM = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]
_NO_ROOM += ["iostream error", "failed writing file"]  # All that torch.save says of it.


class InputError(ValueError):
    """Bad input. The message is one line: the place, the cause and the way out."""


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
    for name, value in values.items():
        if value is not None and not value >= least:
            raise InputError(f"{name} is {value}. Use {least} or more.")


def check_format(place: object, kind: str, found: object, known: int) -> None:
    if found != known:
        cause = f"{kind} format {found}, but this release reads format {known}"
        raise InputError(f"{place}: {cause}. Upgrade varselect.")


def missing_extra(feature: str, extra: str) -> str:
    return f'{feature} needs the {extra} extra. Run: pip install "varselect[{extra}]"'


def unknown_name(kind: str, name: object, known: Iterable[str]) -> str:
    """Say that `name` is unknown, and offer the nearest known name or a short list of them."""
    names = sorted(known)
    nearest = difflib.get_close_matches(str(name), names, n=1)
    hint = f' Did you mean "{nearest[0]}"?' if nearest else ""
    if not nearest and len(names) <= 24:
        hint = f" Choose from {', '.join(names)}."
    return f"unknown {kind} {quoted(name)}.{hint}"
