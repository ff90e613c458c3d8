// The kernel for one normalised dimension that keeps the fp64 promise at the speed of fp32.
//
//     bound[i+1, j+1] = bound[i, j] + df[i]·dg[j] + dg[i]·df[j]
//
// The loop carries an upper bound on each covariance: every leg it is raised by all that its steps could
// lose. So a pair that fails the sign tests of stage.cuh is ruled out for certain. The loop has no branch,
// and only notes the diagonals that had an open pair. settle.cuh then gives those their keys.
#include "flats.cuh"
#include "measure.cuh"
#include "settle.cuh"
#include "stage.cuh"
#include "windows.cuh"

// A float's rounding, and a twentieth more for that of the slack itself over the longest walk.
constexpr float ROUNDING = 1.05f * 0x1p-24f;
// The slack in a key past which a restart, if it would take most of it away, costs less than settling.
constexpr float MAX_SLACK = 0x1p-7f;
// A launch that is only seeding thresholds settles one diagonal in so many.
constexpr int SEEDING_STRIDE = 64;

// Returns a tight bound for the pair after the leg, or NaN if the leg has no pair.
RARE float settle(const Tile& tile, int a, int b) {
    if (!__any_sync(WHOLE_WARP, both_vary(tile, a + own_lane(), b + own_lane()))) return infinity() * 0;
    const Covariance next = offer_leg(tile, a, b, shared_direct_sum(tile, a, b));
    return float(fma(next.error, STEP_ERROR, next.value) * tile.rows.scale(a) * tile.columns.scale(b));
}

struct ScreenedDiagonals {
    Packs bounds = {};
    // The most by which any bound has been raised since its restart. It is inf where floats cannot hold one.
    float slack = infinity();

    INLINE ScreenedDiagonals(const Tile&, int, int) {}

    INLINE void leg(const Tile& tile, int i, int j, int step) {
        const int a = MARGIN + i + step, b = MARGIN + j + threadIdx.x * DIAGONALS + step;
        loosen(tile, a, b);
        unsigned open[PACKS] = {};
        for_each_step(step, [&](int, const Staged& row, auto column) {
#pragma unroll
            for (int p = 0; p < PACKS; ++p) {
                open[p] |= signs(bounds.value[p], row, column(p)) | signs(bounds.value[p], column(p), row);
                bounds.value[p] = advanced(bounds.value[p], row, column(p));
            }
        });
        unsigned diagonals = isfinite(slack) ? 0 : (1 << PACKS) - 1;
#pragma unroll
        for (int p = 0; p < PACKS; ++p) diagonals |= open[p] >> 31 << p;
        if (__builtin_expect(__any_sync(WHOLE_WARP, diagonals), 0)) settle_open(tile, a, b, diagonals);
    }

    // The warp restarts together, since it would wait for one thread anyway.
    INLINE void loosen(const Tile& tile, int a, int b) {
        const Leg row = tile.rows.legs[a], column = tile.columns.legs[b];
        const float window = float(tile.rules.window);
        // The sum rounds each of its terms. Centring moves a point by up to 32 roundings of the peak.
        const float fresh = ROUNDING * (window + 8 + 33 * sqrt(window)) * row.peak * column.peak;
        float added = ROUNDING * row.weight * column.weight;
        const bool is_loose = slack * (row.inverse * column.inverse) > MAX_SLACK;
        if (__any_sync(WHOLE_WARP, is_loose && slack > 4 * (fresh + added))) {
            bounds = first_covariances(tile, a, b);
            slack = 0, added += fresh;
        }
        slack += added;
#pragma unroll
        for (int p = 0; p < PACKS; ++p) bounds.value[p] += added;
    }

    // `diagonals` has a bit for each of this thread's that is open.
    INLINE void settle_open(const Tile& tile, int a, int b, unsigned diagonals) {
        diagonals &= (1 << min(max(tile.highest + 1 - (b - a), 0), PACKS)) - 1;
        if (tile.seeding) diagonals &= own_lane() * PACKS % SEEDING_STRIDE == 0;
        while (const unsigned lanes = __ballot_sync(WHOLE_WARP, diagonals)) {
            const int lane = __ffs(lanes) - 1, chosen = __ffs(__shfl_sync(WHOLE_WARP, diagonals, lane)) - 1;
            const float tight = settle(tile, a, b + (lane - own_lane()) * DIAGONALS + chosen);
            if (lane != own_lane()) continue;
            diagonals &= diagonals - 1;
#pragma unroll
            for (int p = 0; p < PACKS; ++p) {
                if (p == chosen && isfinite(tight)) bounds.value[p] = tight;
            }
        }
    }
};

KERNEL walk(ARGUMENT Tile tile) { run_walk<ScreenedDiagonals>(tile); }
