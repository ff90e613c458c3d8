"""A profile's findings, as the marks of a page."""

from dataclasses import replace

from bokeh.models import Column

from dmp import analysis
from dmp.errors import warn_caller
from dmp.plot.page import page
from dmp.plot.subject import Mark, Subject
from dmp.plot.view import View


def caveats(joined: analysis.Joined, recall: float | None, *, complete: bool) -> list[str]:
    """What a page must say of a profile that is not the exact one."""
    notes = [] if complete else ["The join is unfinished, so distances may still fall."]
    if joined.approximate and recall is not None:
        notes.append(
            f"Approximate, with an estimated recall of {recall:.1%}: some distances are too high, "
            "but those of the discords are checked."
        )
    return notes


def marked_page(joined: analysis.Joined, subject: Subject, view: View, notes: list[str]) -> Column:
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
    discords, corrected = analysis.corrected_discords(joined, view.discords, dimensions=view.size)
    if joined.approximate:
        subject = replace(subject, corrected=corrected.profile)
    return page(subject, view, motifs, list(map(mark, discords)), notes=notes)
