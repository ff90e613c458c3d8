"""What `anomalies` and `regimes` return: a list of records, with the curve that they were read from."""

from collections.abc import Iterable
from dataclasses import asdict, fields
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from dmp.api.request import metadata_of
from dmp.io import Series
from dmp.kernels.rules import Floats, Rules
from dmp.model.layout import Layout, SeriesMetadata
from dmp.model.memory import MemoryArrays
from dmp.plot.subject import Subject

if TYPE_CHECKING:
    import pandas as pd
    from bokeh.models import Column

    from dmp.plot.findings import Marked

R = TypeVar("R")


class Findings(list[R]):
    """`curve` has a score for each point, which counts above `threshold`. `windows` were joined."""

    _record: ClassVar[Any]

    def __init__(
        self,
        records: Iterable[R],
        curve: Floats,
        threshold: float,
        windows: Iterable[int],
        series: Series,
        values: Floats,
    ) -> None:
        super().__init__(records)
        curve.flags.writeable = False
        self.curve, self.threshold, self.windows = curve, threshold, tuple(sorted(set(windows)))
        self._metadata = metadata_of(series)
        self._arrays = arrays_of(series, values)

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The names of the columns that were used, if they have any."""
        return self._metadata.columns

    def to_pandas(self) -> "pd.DataFrame":
        """One line for each record."""
        import pandas as pd

        names = [
            field.name for field in fields(self._record) if field.name != "member" or self._metadata.members
        ]
        return pd.DataFrame([asdict(record) for record in self], columns=names)  # type: ignore[call-overload]

    def plot(self, *, title: str | None = None, out: "str | PathLike[str] | None" = None) -> "Column":
        """A Bokeh page of the series, the curve with its threshold, and each record. `out` saves it."""
        from dmp.plot.findings import findings_page

        subject, name = subject_of(self._metadata, self._arrays, self.windows[0]), type(self).__name__
        windows = ", ".join(map(str, self.windows))
        caption = f"{name}: {len(self):,} in {len(self.curve):,} points, at windows of {windows}."
        return findings_page(
            subject, (self.curve, self.threshold), self._marks(), title or name, caption, out
        )

    def _marks(self) -> "list[Marked]":
        raise NotImplementedError


def arrays_of(series: Series, values: Floats) -> MemoryArrays:
    return MemoryArrays(
        {"series": values} | ({"time": series.time.read(0, series.points)} if series.time else {})
    )


def subject_of(metadata: SeriesMetadata, arrays: MemoryArrays, window: int) -> Subject:
    return Subject(Rules(window, None), Layout(metadata, None, window, 1, False, metadata.points), arrays)
