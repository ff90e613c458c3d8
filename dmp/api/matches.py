"""What `search`, `motifs` and `discords` return: a list of matches that can draw itself."""

from collections.abc import Iterable
from os import PathLike
from typing import TYPE_CHECKING, Any

from dmp.api.findings import arrays_of, subject_of
from dmp.api.records import Match
from dmp.api.request import metadata_of
from dmp.io import Series

if TYPE_CHECKING:
    from bokeh.models import Column

    from dmp.plot.findings import Marked


class Matches(list[Match]):
    """Best first."""

    def __init__(
        self, found: Iterable[Match], series: Series, name: str = "Matches", paired: bool = False
    ) -> None:
        super().__init__(found)
        self._series, self._name, self._paired = series, name, paired

    def plot(self, *, title: str | None = None, out: "str | PathLike[str] | None" = None) -> "Column":
        """A Bokeh page of the series, with a close look at each match. `out` saves it."""
        from dmp.plot.findings import findings_page

        series, windows = self._series, sorted({each.window or 1 for each in self}) or [1]
        subject = subject_of(
            metadata_of(series), arrays_of(series, series.read(0, series.points)), windows[0]
        )
        lengths = (
            f" of {' to '.join(f'{each:,}' for each in sorted({windows[0], windows[-1]}))} points"
            * bool(self)
        )
        words = f"{len(self):,} {self._name.lower()}{lengths}."
        marks = marks_of(
            self, self._name[0], subject.layout.series.columns, series.dimensions, paired=self._paired
        )
        return findings_page(subject, None, marks, title or self._name, words, out)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)  # The series may be open files.


def marks_of(
    matches: Iterable[Match], letter: str, names: Any, dimensions: int, *, paired: bool
) -> "list[Marked]":
    """If they are `paired`, each neighbour is marked too."""
    from dmp.plot import colors
    from dmp.plot.findings import Marked

    known = list(names or range(dimensions))
    return [
        Marked(
            f"{letter}{rank}",
            row,
            row + (each.window or 1),
            f"distance {each.distance:.3g}",
            tuple(map(known.index, each.culprits or each.dimensions or known[:1])),
            colors.DISCORD if letter == "D" else colors.of_motif(rank - 1),
        )
        for rank, each in enumerate(matches, 1)
        for row in (each.row, each.neighbor)[: 1 + paired]
    ]
