// The four kernels that make a block's terms from its points, each with a thread for every entry.
//
// A window's sums are direct. That is O(window) where a tile is O(rows) for each window, and it
// rounds a window alike wherever it lies, so that a window and its copy are at exactly 0.
#include "moments.cuh"
#include "shortlist.cuh"

// One window in so many has a say in the scale, which keeps the atomics on its tally few.
constexpr int TALLY_EVERY = 16;

// A block as the host has it: `points` and `valid` are shaped (row, dimension), the included ones first.
struct BlockInput {
    Block block;
    const double* points;
    const bool* valid;
    Rules rules;
};

// A thread's entry of a block.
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

// NaN, infinities and margins become a point nearby, so that a recurrence can pass through them.
KERNEL arrange_points(ARGUMENT BlockInput given) {
    const auto& [block, points, valid, rules] = given;
    const Place at(block, 0);
    if (!at.exists) return;
    if (EXACT_KEYS && SINGLE) block.known[at.entry] = EMPTY;
    if (at.entry < WIRES * LANES) block.exponents[at.entry] = 0;
    if (at.entry <= block.rows / CHUNK) block.kinds_by_chunk[at.entry] = 0;
    const auto point = [&](int t) {
        const long long inside = min(max(t, 0), given.block.rows + given.rules.window - 2);
        const int dimensions = given.rules.dimensions;
        return at.dimension < dimensions ? given.points[inside * dimensions + at.dimension] : 0.0;
    };
    double value = point(at.window);
    for (int t = 1; t <= rules.window && !isfinite(value); ++t) {
        value = isfinite(point(at.window - t)) ? point(at.window - t) : point(at.window + t);
    }
    block.values[at.entry] = isfinite(value) ? value : 0;
}

KERNEL describe_windows(ARGUMENT BlockInput given) {
    const auto& [block, points, valid, rules] = given;
    const Place at(block, rules.window - 1);
    if (!at.exists) return;
    const Moments moments = moments_of(block.values + at.entry, rules.window);
    const bool inside = at.window >= 0 && at.window < block.rows && at.dimension < rules.dimensions;
    const bool missing = !inside || !valid[at.window * rules.dimensions + at.dimension];
    const bool flat = moments.norm < FLAT_NORM;
    const WindowKind kind = missing || (flat && rules.flat_is_missing) ? MISSING : flat ? FLAT : VARYING;
    block.moments[at.entry] = moments;
    block.kinds[at.entry] = kind;
    if (SINGLE && kind != MISSING) atomicOr(&block.kinds_by_chunk[at.window / CHUNK], unsigned(kind));
    if (PRECISION != FP64 && kind == VARYING && at.window % TALLY_EVERY == 0) {
        // A count and a sum of exponents. They are integers, so their order does not matter.
        atomicAdd(&block.exponents[at.dimension], Word(1) << 32 | high_bits(moments.norm) >> 20);
    }
}

KERNEL derive_terms(ARGUMENT BlockInput given) {
    const auto& [block, points, valid, rules] = given;
    const Place at(block, rules.window);
    if (!at.exists) return;
    const double leaving = block.values[at.entry], entering = block.values[at.entry + rules.window * LANES];
    const WindowKind kind = block.kinds[at.entry];
    // Two bases sum to 1 for varying windows, to FLAT_KEY if one is flat, and to 0 if both are.
    const double base = kind == MISSING ? infinity() : NORMALIZE && kind == VARYING ? FLAT_KEY : 0;
    if (!NORMALIZE) {
        block.exact[at.entry] = {leaving, entering, double(kind != MISSING), base};
        return;
    }
    const Moments now = block.moments[at.entry], next = block.moments[at.entry + LANES];
    const double df = (entering - leaving) / 2;
    const double dg = (entering - block.values[at.entry + LANES] - next.offset) - now.offset;
    const double norm = greater(now.norm, next.norm);
    block.exact[at.entry] = {df, dg, kind == VARYING ? 1 / now.norm : 0, base};
    block.weights[at.entry] = sqrt(NORM_WEIGHT * norm * norm + DF_WEIGHT * df * df + DG_WEIGHT * dg * dg);
}

// A leg that the mode cannot hold weighs inf, and so is walked in fp64.
INLINE Leg leg_from(const Block& block, int entry, double scale) {
    double squares = 0, peak = 0, inverse = 0;
    for (int t = entry; t <= entry + (LEG + DIAGONALS) * LANES; t += LANES) {
        squares = fma(block.weights[t], block.weights[t], squares);
        // What two floats lose of a point's level counts as norm.
        peak = greater(peak, block.moments[t].norm + (SCREENED ? 0x1p-24 * fabs(block.values[t]) : 0));
        inverse = greater(inverse, block.exact[t].inverse);
    }
    peak *= scale;
    inverse /= scale;
    if (PRECISION != FP64) {
        if (peak > MAX_NORM || inverse * MIN_NORM > 1) return {infinity(), infinity(), 1};
        // Even flat windows must not inherit a value that overflowed.
        inverse = greater(inverse, 1 / MAX_NORM);
    }
    // With this floor, a proven bound also covers the terms that are flushed to zero.
    const double least = SCREENED ? MIN_NORM : 0;
    return {Wide(greater(sqrt(squares) * scale, least)), Wide(greater(peak, least)), Wide(inverse)};
}

KERNEL round_terms(ARGUMENT BlockInput given) {
    const auto& [block, points, valid, rules] = given;
    const Place at(block, 0);
    if (!at.exists) return;
    const int entry = at.entry, described = block.places - MARGIN - rules.window;
    const double scale = block.scale(entry);
    if (at.window + LEG + DIAGONALS < described) block.legs[entry] = leg_from(block, entry, scale);
    if (PRECISION == FP64) return;
    const double rise = at.window > -MARGIN ? block.values[entry] - block.values[entry - LANES] : 0;
    block.rises[entry].from_previous = float(rise * scale);
    if (SCREENED) {
        const double point = block.values[entry] * scale;
        block.splits[entry] = {float(point), float(point - float(point))};
    }
    if (at.window >= described) return;
    block.rises[entry].from_mean = float(-block.moments[entry].offset * scale);
    const Term<double> term = block.exact[entry];
    block.terms[entry] = {
        rounded(term.first * scale), rounded(term.second * scale), rounded(term.inverse / scale),
        rounded(term.base)
    };
}
