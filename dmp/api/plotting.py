"""A profile's findings, as the marks of a page."""

from dataclasses import replace

from bokeh.models import Column

from dmp import analysis
from dmp.errors import warn_caller
from dmp.plot.page import page
from dmp.plot.subject import Mark, Subject
from dmp.plot.view import View


def marked_page(joined: analysis.Joined, subject: Subject, view: View, *, complete: bool) -> Column:
    notes = [] if complete else ["The join is unfinished, so distances may still fall."]

    def warn(message: str) -> None:
        """The page says it too, since its readers may never see the warning."""
        if message not in notes:
            notes.append(message)
            warn_caller(message)

    # A motif's occurrences would only repeat its warning.
    joined, quiet = replace(joined, warn=warn), replace(joined, warn=lambda _: None)

    def mark(found: analysis.Finding, most: int = 2) -> Mark:
        others = analysis.occurrences(quiet, found, most) if most > 2 else []
        pair = Mark((found.row, found.neighbor), found.distance, found.dimensions)
        return pair.with_occurrences((other.row for other in others), joined.rules, most)

    motifs = [
        mark(found, view.occurrences) for found in analysis.motifs(joined, view.motifs, dimensions=view.size)
    ]
    discords = [mark(found) for found in analysis.discords(joined, view.discords, dimensions=view.size)]
    return page(subject, view, motifs, discords, notes=notes)
