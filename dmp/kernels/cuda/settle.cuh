// A whole warp settles one leg of one diagonal in fp64, a pair to each thread.
//
// The threads share a direct sum, and a prefix sum of the recurrence's steps then gives each its covariance.
// Nothing is carried from an earlier leg of a walk, so a key does not depend on which others were settled.
#include "recurrence.cuh"
#include "shortlist.cuh"

static_assert(LEG == 32, "a leg has a step for each thread of a warp");

// The error is in units of one step's rounding.
struct Covariance {
    double value, error;
};

INLINE int own_lane() { return threadIdx.x % 32; }

// Of the threads up to this one.
INLINE double prefix_sum(double sum) {
#pragma unroll
    for (int gap = 1; gap < 32; gap *= 2) {
        const double earlier = __shfl_up_sync(WHOLE_WARP, sum, gap, 32);
        if (own_lane() >= gap) sum += earlier;
    }
    return sum;
}

INLINE double fresh_error(const Tile& tile, int a, int b) {
    return tile.fresh * tile.rows.moments[a].norm * tile.columns.moments[b].norm;
}

INLINE Covariance shared_direct_sum(const Tile& tile, int a, int b) {
    const double *x = tile.rows.values + a, *y = tile.columns.values + b;
    const double x_offset = tile.rows.moments[a].offset, y_offset = tile.columns.moments[b].offset;
    double sum = 0;
#pragma unroll 2
    for (int t = own_lane(); t < tile.rules.window; t += 32)
        sum = fma(x[t] - x[0] - x_offset, y[t] - y[0] - y_offset, sum);
#pragma unroll
    for (int flip = 16; flip; flip /= 2) sum += __shfl_xor_sync(WHOLE_WARP, sum, flip);
    return {sum, fresh_error(tile, a, b)};
}

INLINE bool both_vary(const Tile& tile, int a, int b) {
    return tile.rows.kinds[a] == VARYING && tile.columns.kinds[b] == VARYING;
}

// Offer the pairs from (a, b) on, whose first covariance is `start`. Returns that of the pair after them.
INLINE Covariance offer_leg(const Tile& tile, int a, int b, Covariance start) {
    a += own_lane(), b += own_lane();
    const Term<double> row = tile.rows.exact[a], column = tile.columns.exact[b];
    const double next = start.value + prefix_sum(advanced(0.0, row, column));
    const double error = start.error + prefix_sum(tile.rows.weights[a] * tile.columns.weights[b]);
    Covariance own{__shfl_up_sync(WHOLE_WARP, next, 1, 32), __shfl_up_sync(WHOLE_WARP, error, 1, 32)};
    if (own_lane() == 0) own = start;
    if (both_vary(tile, a, b)) {
        const double gain = row.inverse * column.inverse;
        if (!(own.error * gain <= tile.budget)) own.value = direct_sum(tile, a, b);
        const Key key = clamped(fma(-own.value, gain, 1.0));
        of_rows(tile).offer(a, word_of(key, b - MARGIN));
        of_columns(tile).offer(b, word_of(key, a - MARGIN));
    }
    return {__shfl_sync(WHOLE_WARP, next, 31), __shfl_sync(WHOLE_WARP, error, 31)};
}
