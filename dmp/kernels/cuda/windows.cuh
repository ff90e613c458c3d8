// From a block's points to its window terms: four kernels, each with a thread for every entry.
//
// A window's sums are direct. That is O(window) where a tile is O(rows) for each window, and it
// rounds a window alike wherever it lies, so that a window and its copy are at exactly 0.
#include "layout.cuh"

// One window in so many has a say in the scale, which keeps the atomics on its tally few.
constexpr int TALLY_EVERY = 16;

// `points` is shaped (point, dimension), with the included dimensions first.
struct Source {
    Block block;
    const double* points;
    Rules rules;
};

struct Place {
    int entry, window, dimension;
    bool exists;

    // It exists if the array goes on for `reach` more places.
    INLINE Place(const Block& block, int reach) : entry(int(thread_number())) {
        const int place = entry / LANES % block.places;
        window = place - MARGIN;
        dimension = entry % LANES * WIRES + entry / LANES / block.places;
        exists = entry < block.entries() && place + reach < block.places;
    }
};

// Gaps and margins repeat a point nearby, so that a recurrence can pass through them quietly.
KERNEL arrange_points(ARGUMENT Source source) {
    const auto& [block, points, rules] = source;
    const Place at(block, 0);
    if (!at.exists) return;
    if (at.entry < WIRES * LANES) block.tallies[at.entry] = 0;
    if (at.entry <= block.rows / CHUNK) block.kinds_by_chunk[at.entry] = 0;
    const auto point = [&](int t) {
        const long long inside = min(max(t, 0), source.block.rows + source.rules.window - 2);
        const int dimensions = source.rules.dimensions;
        return at.dimension < dimensions ? source.points[inside * dimensions + at.dimension] : 0.0;
    };
    double value = point(at.window);
    block.gaps[at.entry] = !isfinite(value);
    for (int t = 1; t <= rules.window && !isfinite(value); ++t) {
        value = isfinite(point(at.window - t)) ? point(at.window - t) : point(at.window + t);
    }
    block.values[at.entry] = isfinite(value) ? value : 0;
}

INLINE Moments moments_of(const double* values, int window) {
    double sum = 0, lost = 0, squares = 0;
    for (int t = 0; t < window; ++t) {  // Knuth's two-sum, since a mean's error enters every step.
        const double rise = values[t * LANES] - values[0], before = sum;
        sum += rise;
        const double taken = sum - before;
        lost += (before - (sum - taken)) + (rise - taken);
    }
    const double offset = (sum + lost) / window;
    for (int t = 0; t < window; ++t) {
        const double centred = values[t * LANES] - values[0] - offset;
        squares = fma(centred, centred, squares);
    }
    return {offset, sqrt(squares)};
}

KERNEL describe_windows(ARGUMENT Source source) {
    const auto& [block, points, rules] = source;
    const Place at(block, rules.window - 1);
    if (!at.exists) return;
    const Moments moments = moments_of(block.values + at.entry, rules.window);
    bool missing = at.window < 0 || at.window >= block.rows || at.dimension >= rules.dimensions;
    for (int t = 0; t < rules.window && !missing; ++t) missing = block.gaps[at.entry + t * LANES];
    const bool flat = moments.norm < FAINTEST;
    const Kind kind = missing || (flat && rules.flat_is_missing) ? MISSING : flat ? FLAT : VARYING;
    block.moments[at.entry] = moments;
    block.kinds[at.entry] = kind;
    if (SINGLE && kind != MISSING) atomicOr(&block.kinds_by_chunk[at.window / CHUNK], unsigned(kind));
    if (PRECISION != FP64 && kind == VARYING && at.window % TALLY_EVERY == 0) {
        // A count and a sum of exponents. They are integers, so their order does not matter.
        atomicAdd(&block.tallies[at.dimension], Word(1) << 32 | high_bits(moments.norm) >> 20);
    }
}

KERNEL derive_terms(ARGUMENT Source source) {
    const auto& [block, points, rules] = source;
    const Place at(block, rules.window);
    if (!at.exists) return;
    const double leaving = block.values[at.entry], entering = block.values[at.entry + rules.window * LANES];
    const Kind kind = block.kinds[at.entry];
    // Two varying windows have the key 1 - correlation; a flat one is at 1/2 from those, and at 0 from its
    // like.
    const double base = kind == MISSING ? infinity() : NORMALIZE && kind == VARYING ? 0.5 : 0;
    if (!NORMALIZE) {
        block.exact[at.entry] = {leaving, entering, double(kind != MISSING), base};
        return;
    }
    const Moments now = block.moments[at.entry], next = block.moments[at.entry + LANES];
    const double df = (entering - leaving) / 2;
    const double dg = (entering - block.values[at.entry + LANES] - next.offset) - now.offset;
    const double norm = greater(now.norm, next.norm);
    block.exact[at.entry] = {df, dg, kind == VARYING ? 1 / now.norm : 0, base};
    // By Cauchy-Schwarz, the product of two weights exceeds the summed sizes of all that a step rounds.
    block.weights[at.entry] = sqrt(3 * norm * norm + 8 * df * df + 2 * dg * dg);
}

// A leg that the mode cannot hold weighs inf, and so is walked in fp64.
INLINE Leg leg_from(const Block& block, int entry, double scale) {
    double squares = 0, peak = 0, inverse = 0;
    for (int t = entry; t <= entry + (LEG + SPAN) * LANES; t += LANES) {
        squares = fma(block.weights[t], block.weights[t], squares);
        peak = greater(peak, block.moments[t].norm);
        inverse = greater(inverse, block.exact[t].inverse);
    }
    peak *= scale;
    inverse /= scale;
    if (PRECISION != FP64) {
        if (peak > LOUDEST || inverse * QUIETEST > 1) return {infinity(), infinity(), 1};
        inverse =
            greater(inverse, 1 / LOUDEST);  // Even flat windows must not inherit a value that overflowed.
    }
    return {Wide(sqrt(squares) * scale), Wide(peak), Wide(inverse)};
}

KERNEL round_terms(ARGUMENT Source source) {
    const auto& [block, points, rules] = source;
    const Place at(block, 0);
    if (!at.exists) return;
    const int entry = at.entry, described = block.places - MARGIN - rules.window;
    const double scale = block.scale(entry);
    if (at.window + LEG + SPAN < described) block.legs[entry] = leg_from(block, entry, scale);
    if (PRECISION == FP64) return;
    const double rise = at.window > -MARGIN ? block.values[entry] - block.values[entry - LANES] : 0;
    block.rises[entry].from_previous = float(rise * scale);
    if (at.window >= described) return;
    block.rises[entry].from_mean = float(-block.moments[entry].offset * scale);
    const Term<double> term = block.exact[entry];
    block.terms[entry] = {
        rounded(term.first * scale), rounded(term.second * scale), rounded(term.inverse / scale),
        rounded(term.base)
    };
}
