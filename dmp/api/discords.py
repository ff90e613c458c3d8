"""`dmp.discords`: the windows that are farthest from their nearest neighbours, exactly, with no profile."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from dmp import analysis
from dmp.analysis import Joined, work
from dmp.analysis.coverage import warn_if_missing
from dmp.analysis.excerpt import Excerpt
from dmp.analysis.lengths import size_for
from dmp.analysis.scanner import Partner, Scanner, Sought
from dmp.analysis.spacing import Taken
from dmp.analysis.verify import Searches, verified_discords
from dmp.api.matches import Matches
from dmp.api.question import Question, apart, asking, reading_of, requests_for
from dmp.arguments import whole_number
from dmp.engines.exact.ceilings import cut
from dmp.graphs.shapes.waves import map_in_waves
from dmp.io import Length
from dmp.kernels.sliding import stretch_rows
from dmp.model.join import Join
from dmp.model.layout import Arrays

# Of the first pass.
ITERATIONS, VISITS = 2, 1
# A trial's first pass works for the farthest rows alone: so many separations' worth for each discord, and at
# least this share. Its check may cost as much as so many scans, and so many more for each discord.
FOCUS_SEPARATIONS, LEAST_FOCUS = 16, 0.15
TRIAL_SCANS, TRIAL_SCANS_EACH = 100, 10
# Of the exact join, which is run if scans would cost more.
SCAN_SHARE = 0.2
# The partners that one task scans.
MIN_SCANNED, MAX_SCANNED = 2**18, 2**22


def discords(
    series: Any,
    window: Length | Iterable[Length],
    count: int = 10,
    *,
    separation: Length | None = None,
    dimensions: int | None = None,
    **keywords: Any,
) -> Matches:
    """The oddest windows, as an exact profile's `discords` gives them, and far sooner on a long series.

    Args:
        window: A count of points or a duration, or several. Those are ranked by distance over √window.
        separation: No two begin closer than this. By default, none overlap.
        dimensions: The size of their subspace, by default all.
        keywords: Those of `join`, but for `neighbors`, `sides`, `engine`, `store` and `overwrite`.
    """
    count, requests = whole_number("count", count, 0), requests_for("discords", series, window, keywords)
    first, joins = next(iter(requests.values())), {length: each.join for length, each in requests.items()}
    distant, widest = apart(separation, first), first.join.dimensions
    size = None if dimensions is None else whole_number("dimensions", dimensions, 1, widest)
    with asking("Discords", list(requests.values())) as question:
        # The search has no GPU kernels, and a card's exact join should be as soon.
        may_search = count and first.device != "gpu"
        searched = [
            join for join in reversed(joins.values()) if may_search and question.is_worth_searching(join)
        ]
        share = SCAN_SHARE
        # A shorter window would follow the poor neighbours of the rows out of focus.
        if searched and len(joins) == 1 and (trial := _Trial.of(question, joins, count, distant)):
            with suppress(_TooRoughError):
                (focused,) = question.first_passes(searched, ITERATIONS, visits=VISITS, focus=trial.focus)
                found = verified_discords([focused], count, distant, 1, trial)
                warn_if_missing(focused, 1)
                return question.matches("Discords", found, joins)
            share -= trial.share
        rough = {
            each.rules.window: each for each in question.first_passes(searched, ITERATIONS, visits=VISITS)
        }
        profiles = [rough.get(length) or question.exactly(join) for length, join in joins.items() if count]
        if len(profiles) == 1 and not rough:
            alone = analysis.discords(profiles[0], count, separation=distant, dimensions=size)
            found = [(each, profiles[0].rules.window) for each in alone]
        else:
            size = size_for(profiles, size) if profiles else 1
            found = verified_discords(profiles, count, distant, size, _InTasks(question, joins, share))
        return question.matches("Discords", found, joins)


@dataclass
class _InTasks(Searches):
    """Searches that run on the workers. They need not leave room for a join on one machine's threads."""

    question: Question
    joins: Mapping[int, Join]
    share: float

    def scanner(self, joined: Joined) -> "_Scans":
        return _Scans(self.question, self.joins[joined.rules.window])

    def exactly(self, joined: Joined) -> Joined:
        return self.question.exactly(self.joins[joined.rules.window])


class _TooRoughError(Exception):
    """Rows out of a trial's focus would need too many scans."""


@dataclass
class _Trial(_InTasks):
    """The check of a first pass that had a `focus`. It soon gives way to one that has none."""

    focus: float

    @classmethod
    def of(
        cls, question: Question, joins: Mapping[int, Join], count: int, separation: int | None
    ) -> Self | None:
        """None where it would save little, or would leave too few scans if it failed."""
        ((window, join),) = joins.items()
        rows, columns = join.tiling.rows, join.tiling.columns
        focus = max(FOCUS_SEPARATIONS * count * max(window, separation or 0) / rows, LEAST_FOCUS)
        scans = (TRIAL_SCANS + TRIAL_SCANS_EACH * count) * work.SCANNED * columns
        share = scans / work.joining(question.joined(join), rows, columns)
        return cls(question, joins, share, focus) if focus < 0.5 and share < SCAN_SHARE / 2 else None

    def exactly(self, joined: Joined) -> Joined:
        raise _TooRoughError


@dataclass
class _Scans:
    """A wave of stretches at a time, so that a row which has met a near enough partner goes no further."""

    question: Question
    join: Join
    work: float = 0.0

    def nearest(self, sought: Sequence[Sought], budget: float) -> list[Partner]:
        executor, tracker, join = self.question.executor, self.question.tracker, self.join
        threads, columns = max(executor.threads(), 1), join.tiling.columns
        longest = min(max(columns // threads + 1, MIN_SCANNED), MAX_SCANNED)
        pending, best = (
            list(cut(columns, longest, stretch_rows(join.rules.window))),
            [Partner()] * len(sought),
        )
        tracker.begin("Checking", columns, cost=100 * columns * len(sought))
        while pending and (open_ := [at for at, each in enumerate(sought) if best[at].score > each.enough]):
            wave, pending = pending[:threads], pending[threads:]
            task = partial(
                _scan, join, self.question.inputs, [sought[at] for at in open_], budget - self.work
            )
            for found, spent in map_in_waves(executor, "scan-rows", task, wave):
                self.work += spent
                if not found or self.work > budget:
                    return []
                for at, partner in zip(open_, found, strict=True):
                    best[at] = min(best[at], partner)
            tracker.add(sum(map(len, wave)))
        return best


def _scan(
    join: Join, inputs: Callable[[], Arrays], sought: Sequence[Sought], budget: float, among: range
) -> tuple[list[Partner], float]:
    joined = reading_of(join, inputs()).joined
    scanner = Scanner(joined, Excerpt.whole(joined, of_partners=True), 1, Taken(1))
    return scanner.nearest(sought, budget, among), scanner.work
