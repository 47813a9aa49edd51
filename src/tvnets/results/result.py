"""What `Network` and `NetworkSeries` share: their names, and their ways out."""

from collections.abc import Hashable
from importlib import import_module
from typing import Any

from tvnets.results.atomic import FilePath
from tvnets.results.context import Context


def views(name: str) -> Any:
    """A module of `tvnets.views`. Views build on results and load heavy libraries, so they are imported on use."""
    return import_module(f"tvnets.views.{name}")


class Result:
    context: Context

    @property
    def names(self) -> list[Hashable]:
        """All input series, including any that were set aside."""
        return list(self.context.names)

    @property
    def transforms(self) -> dict[Hashable, str]:
        """What was done to each series before the fit."""
        return dict(zip(self.context.names, self.context.forms, strict=True))

    def summary(self) -> str:
        """The findings in plain words, and then what was done to the data."""
        return str(views("summary").summary(self))

    def findings(self) -> list[str]:
        """The findings alone, as sentences."""
        return list(views("summary").findings(self))

    def export(self, path: FilePath, kind: str | None = None) -> None:
        """Write the edges as CSV, GraphML or GEXF, by the suffix of `path`."""
        views("exports").export(self, path, kind)

    def report(self, path: FilePath) -> None:
        """Write one interactive HTML page that works offline."""
        views("report").write_report(self, path)
