"""How long the next round is, and whether the exact join would be sooner. Costs are in its pairs."""

import math
from dataclasses import dataclass

from dmp.engines.trees.options import DEFAULT_RECALL, target_of
from dmp.engines.trees.recall import HIGHEST_TARGET, sample_size
from dmp.engines.trees.record import SearchRecord
from dmp.kernels.trees import costs
from dmp.kernels.trees.settings import FEWEST_FEATURES, least_iteration_cost
from dmp.model.join import Join

# As shares of the exact join: trees are not judged before the first, and never go on past the second.
PATIENCE, BUDGET = 0.06, 0.44
# The easiest series need about so many iterations.
FEWEST_ITERATIONS = 6
# A round adds this share to the iterations so far, so a search overshoots by half of it on average.
GROWTH = 1 / 6
# In one round and team, which bounds what a kill loses.
MOST_ITERATIONS = 8
# Spans times iterations in one round, which bounds the scheduler's tasks. Each brings about six.
MOST_SPANS_A_ROUND = 1024
# Every search needs about so many iterations, so they may all start at once.
FIRST_IN_FLIGHT = 8
# One scheduler cannot keep more threads busy with the tasks of trees.
MOST_THREADS = 1024
# Of one thread, for weighing the exact join against `seconds`. Most cores do twice this.
PAIRS_PER_SECOND = 2.5e9


@dataclass(frozen=True)
class Pacing:
    """`exact` is the cost of the exact join on the workers that there are."""

    join: Join
    search: SearchRecord
    threads: int
    exact: float

    def shape(self, parts: int, workers: int) -> tuple[int, int]:
        """The teams and their depth. Each part of each iteration in flight is work for one thread."""
        trees, done = self.search.trees, self.search.last.iterations
        depth = trees.pipeline or (2 if self.threads > 1 else 1)
        # More iterations at once than a search may still need would only be more for the scheduler to do.
        in_flight = min(min(self.threads, MOST_THREADS) // parts, max(done // 2, FIRST_IN_FLIGHT))
        return trees.forest or max(min(in_flight // depth, workers), 1), depth

    def round_length(self, parts: int, teams: int, depth: int) -> int:
        trees, (done, seconds, *_) = self.search.trees, self.search.last
        most = min(MOST_ITERATIONS, MOST_SPANS_A_ROUND // (parts * teams))
        each = max(min(int(GROWTH * done / teams), most), depth)
        if trees.seconds:
            # The first round is the shortest, since nothing tells how long an iteration takes.
            affordable = (trees.seconds - seconds) * done / seconds if done else 0
            each = min(each, max(int(affordable / teams), 1))
        return min(each * teams, trees.iterations - done if trees.iterations else each * teams)

    def sample_size(self) -> int:
        """A high target's sample may not cost more than `iterations` or `seconds` allow the search."""
        affordable = self._allowed() / costs.products(self.join.tiling.columns, FEWEST_FEATURES)
        wanted = sample_size(target_of(self.search.trees))
        return int(min(wanted, max(affordable, sample_size(DEFAULT_RECALL))))

    def why_exact(self, committed: float = 0.0) -> str | None:
        """`committed` is a cost that trees would have to pay next."""
        target, (done, _, estimate, _) = target_of(self.search.trees), self.search.last
        if target is None or self._allowed() < self.exact:
            return None
        if target > HIGHEST_TARGET:
            return f"no sample can vouch for a recall of {target}"
        if not self.search.history:
            is_sooner = max(self._least_cost(target), committed) > BUDGET * self.exact
            return "the exact join is sooner for this series" if is_sooner else None
        is_stalled = self.search.spent > PATIENCE * self.exact and self.cost_left() > self.exact
        if is_stalled or self.search.spent + self._next_round() + committed > BUDGET * self.exact:
            return (
                f"trees reach a recall of {estimate:.1%} in {done} iterations, and the exact join is sooner"
            )
        return None

    def cost_left(self) -> float:
        """To the target, if misses go on falling as the same power of the cost as over its last half."""
        target, history, spent = target_of(self.search.trees), self.search.history, self.search.costs
        if target is None or len(history) < 2:
            return math.inf if target is None else self.search.spent
        earlier = max((n for n, cost in enumerate(spent[:-1]) if cost <= self.search.spent / 2), default=0)
        before, now = (1 - history[n].estimate + 1 / self.search.sample for n in (earlier, -1))
        if now >= before:
            return math.inf
        power = math.log(before / now) / math.log(self.search.spent / spent[earlier])
        return self.search.spent * math.expm1(
            min(max(math.log(2 * now / max(1 - target, 1e-9)), 0.1) / power, 100)
        )

    def fraction(self) -> float:
        """Of the work, until the first of the limits."""
        trees, last = self.search.trees, self.search.last
        by_limits = (
            last.iterations / (trees.iterations or math.inf),
            last.seconds / (trees.seconds or math.inf),
        )
        return min(
            max(*by_limits, self.search.spent / (self.search.spent + min(self.cost_left(), self.exact))), 1.0
        )

    def expected_cost(self) -> float:
        """A first guess, by which a cluster grows until there are estimates of recall."""
        least = self._least_cost(min(target_of(self.search.trees) or DEFAULT_RECALL, HIGHEST_TARGET))
        return min(least, self.search.spent + self._allowed(), self.exact)

    def _next_round(self) -> float:
        """As much as the last. The first round's cost is on record only with the sample's."""
        *earlier, spent = self.search.costs
        return spent - earlier[-1] if earlier else self.search.last.iterations * self._least_iteration()

    def _allowed(self) -> float:
        """The cost at which `iterations` or `seconds` would stop the search."""
        trees, last = self.search.trees, self.search.last
        each = self.search.spent / last.iterations if last.iterations else self._least_iteration()
        by_iterations = ((trees.iterations or math.inf) - last.iterations) * each
        return min(
            by_iterations, ((trees.seconds or math.inf) - last.seconds) * PAIRS_PER_SECOND * self.threads
        )

    def _least_cost(self, target: float) -> float:
        columns, window = self.join.tiling.columns, self.join.rules.window
        sample = costs.products(columns * sample_size(target), FEWEST_FEATURES)
        return (
            sample
            + costs.features(columns, window, FEWEST_FEATURES)
            + FEWEST_ITERATIONS * self._least_iteration()
        )

    def _least_iteration(self) -> float:
        tiling, rules = self.join.tiling, self.join.rules
        return (tiling.rows + (0 if rules.self_join else tiling.columns)) * least_iteration_cost(rules.window)
