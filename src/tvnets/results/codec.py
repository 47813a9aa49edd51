"""Objects as content (a nest of dicts, lists, labels and arrays) and back, by a declared list of keys."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from tvnets.core.arrays import Ints

Item = TypeVar("Item")


class Codec(Protocol):
    def dump(self, value: Any, /) -> Any: ...

    def load(self, content: Any, /) -> Any: ...


class Plain:
    """A value that is its own content."""

    def dump(self, value: Any) -> Any:
        return value

    def load(self, content: Any) -> Any:
        return content.copy(order="K") if isinstance(content, np.ndarray) else content  # trackers update in place


class Record:
    """An object as a dict, or None as None. `build` takes the object's attributes as keyword arguments.

    `keys` lists, with spaces between, the plain attributes that are saved under their own names. Each of `others` is
    `key=attribute`, `key=codec` or `key=(attribute, codec)`. So to rename an attribute, name it here and keep its key.
    """

    def __init__(self, build: Callable[..., Any], keys: str = "", /, **others: str | Codec | tuple[str, Codec]) -> None:
        self.build = build
        self.fields: dict[str, tuple[str, Codec]] = {key: (key, Plain()) for key in keys.split()}
        for key, how in others.items():
            self.fields[key] = how if isinstance(how, tuple) else (how, Plain()) if isinstance(how, str) else (key, how)

    def dump(self, value: Any) -> dict[str, Any] | None:
        if value is None:
            return None
        return {key: codec.dump(getattr(value, name)) for key, (name, codec) in self.fields.items()}

    def load(self, content: Mapping[str, Any] | None, **unsaved: Any) -> Any:
        if content is None:
            return None
        return self.build(**{name: codec.load(content[key]) for key, (name, codec) in self.fields.items()}, **unsaved)


@dataclass(frozen=True)
class Each:
    """A sequence as a list."""

    item: Codec
    container: Callable[[Iterable[Any]], Any] = tuple

    def dump(self, values: Iterable[Any]) -> list[Any]:
        return [self.item.dump(value) for value in values]

    def load(self, content: Iterable[Any]) -> Any:
        return self.container(self.item.load(item) for item in content)


@dataclass(frozen=True)
class Values:
    """A dict, with its keys as they are."""

    item: Codec

    def dump(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {key: self.item.dump(value) for key, value in values.items()}

    def load(self, content: Mapping[str, Any]) -> dict[str, Any]:
        return {key: self.item.load(item) for key, item in content.items()}


class OneOf:
    """An object of one of several classes, as a dict whose only key says which."""

    def __init__(self, **records: Record) -> None:
        self.records = records

    def dump(self, value: Any) -> dict[str, Any]:
        return {key: record.dump(value) for key, record in self.records.items() if type(value) is record.build}

    def load(self, content: Mapping[str, Any]) -> Any:
        return next(self.records[key].load(item) for key, item in content.items())


@dataclass(frozen=True)
class Columns:
    """A tuple of records as a list for each key, or None as None."""

    record: Record

    def dump(self, values: Iterable[Any] | None) -> dict[str, list[Any]] | None:
        if values is None:
            return None
        rows = Each(self.record).dump(values)
        return {key: [row[key] for row in rows] for key in self.record.fields}

    def load(self, content: Mapping[str, list[Any]] | None) -> tuple[Any, ...] | None:
        if content is None:
            return None
        rows = zip(*content.values(), strict=True)
        return tuple(self.record.load(dict(zip(content, row, strict=True))) for row in rows)


@dataclass(frozen=True)
class Fields:
    """A structured array as an array for each field."""

    dtype: np.dtype[np.void]

    def dump(self, records: Any) -> dict[str, Any]:
        return {name: records[name].copy() for name in self.dtype.names or ()}

    def load(self, content: Mapping[str, Any]) -> Any:
        columns = [content[name] for name in self.dtype.names or ()]
        return np.asarray(np.rec.fromarrays(columns, self.dtype)).view(self.dtype)


@dataclass(frozen=True)
class Custom:
    """A pair of functions, for what a `Record` cannot say."""

    dump: Callable[[Any], Any]
    load: Callable[[Any], Any]


def distinct(items: list[Item]) -> tuple[list[Item], Ints]:
    """The distinct objects, and each item's position among them."""
    objects = {id(item): item for item in items}
    position = {key: k for k, key in enumerate(objects)}
    return list(objects.values()), np.array([position[id(item)] for item in items])
