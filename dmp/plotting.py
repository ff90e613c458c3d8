"""A profile's findings, as the marks of a page."""

from bokeh.models import Column

from dmp import analysis
from dmp.plot.page import page
from dmp.plot.subject import Mark, Subject
from dmp.plot.view import View


def marked_page(joined: analysis.Joined, subject: Subject, view: View, *, complete: bool) -> Column:
    def mark(found: analysis.Finding, most: int = 2) -> Mark:
        others = analysis.occurrences(joined, found, most) if most > 2 else []
        pair = Mark((found.row, found.neighbor), found.distance, found.dimensions)
        return pair.with_occurrences((other.row for other in others), joined.rules, most)

    motifs = [
        mark(found, view.occurrences) for found in analysis.motifs(joined, view.motifs, dimensions=view.size)
    ]
    discords = [mark(found) for found in analysis.discords(joined, view.discords, dimensions=view.size)]
    return page(subject, view, motifs, discords, complete=complete)
