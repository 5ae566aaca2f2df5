"""YAML files of settings, checked against the dataclass that they fill."""

import dataclasses
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import yaml
from pydantic import TypeAdapter, ValidationError

from varselect.errors import InputError, quoted, unknown_name
from varselect.runtime.files import PathLike, open_text

MAX_BYTES, MAX_VALUES = 1 << 20, 100_000


class _StrictLoader(yaml.SafeLoader):
    """PyYAML lets a repeated key silently replace the first."""

    def construct_document(self, node: yaml.Node) -> Any:
        """Aliases let a few lines stand for billions of values, or for a loop."""
        waiting = [node]
        for _ in range(MAX_VALUES):
            if not waiting:
                return super().construct_document(node)
            if isinstance(inner := waiting.pop(), yaml.CollectionNode):
                waiting += chain(*inner.value) if inner.id == "mapping" else inner.value  # type: ignore[attr-defined]
            if len(waiting) > MAX_VALUES:
                break
        raise yaml.YAMLError(f"it has over {MAX_VALUES:,} values, counting those behind aliases")

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if str(key.value) in seen:
                problem = f"the key {quoted(key.value)} is set twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: PathLike) -> dict[str, Any]:
    try:
        with open_text(path, MAX_BYTES) as text:
            content = yaml.load(text.read().replace("\u00a0", " "), _StrictLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}:{line}: not valid YAML: {error.problem}.") from error
    except InputError:
        raise
    # PyYAML lets Python's own errors through, for a date such as 2020-13-01 or a value's wrong tag.
    except (yaml.YAMLError, RecursionError, ValueError, LookupError, AttributeError) as error:
        cause = [*str(error).splitlines(), ""][0][:200]
        raise InputError(f"{path}: not valid YAML: {cause}.") from error
    if not isinstance(content, dict):
        raise InputError(f'{path}: expected lines of the form "key: value".')
    return content


def check_keys(place: object, keys: Iterable[str], known: Iterable[str]) -> None:
    known = set(known)
    if problems := [unknown_name("key", key, known) for key in keys if key not in known]:
        raise InputError(f"{place}: {' '.join(problems)}")


def convert(place: object, kind: Any, value: Any) -> Any:
    """Turn `value` into `kind`, so that the string "1e-6" becomes a number."""
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{part}: " for part in first["loc"])
        cause = first["msg"].removeprefix("Value error, ").rstrip(".")
        shown = "" if isinstance(first["input"], dict) else f", not {first['input']!r}"
        raise InputError(f"{place}: {where}{cause}{shown}.") from error


def build[Settings](place: object, kind: type[Settings], values: Mapping[str, Any]) -> Settings:
    if isinstance(values, Mapping):
        check_keys(place, values, (field.name for field in dataclasses.fields(kind)))  # type: ignore[arg-type]
    return convert(place, kind, values)
