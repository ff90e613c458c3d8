// The two distances as recurrences down a diagonal, each with a bound on its rounding.
//
//     cov[i+1, j+1] = cov[i, j] + df[i]·dg[j] + dg[i]·df[j]                  (SCAMP's)
//     d²[i+1, j+1] = d²[i, j] + (a[i+m] - b[j+m])² - (a[i] - b[j])²
//
// Error grows with the largest norms passed, so a pair of small norms after them needs a direct sum.
// When that happens follows from the data alone, never from the best so far, so every key repeats its bits.
// Here `a` and `b` are entries of the rows and of the columns, so they choose the dimension too.
#include "layout.cuh"

#if NORMALIZE
template <class T, class Terms> INLINE T advanced(T covariance, const Terms& row, const Terms& column) {
    return fused(row.first, column.second, fused(row.second, column.first, covariance));
}
#endif

// The covariance, or d².
RARE double direct_sum(const Tile& tile, int a, int b) {
    const double *x = tile.rows.values + a, *y = tile.columns.values + b;
    const double x_offset = tile.rows.moments[a].offset, y_offset = tile.columns.moments[b].offset;
    double sum = 0;
    for (int t = 0; t < tile.rules.window * LANES; t += LANES) {
        sum = NORMALIZE ? fma(x[t] - x[0] - x_offset, y[t] - y[0] - y_offset, sum)
                        : fma(x[t] - y[t], x[t] - y[t], sum);
    }
    return sum;
}

// One diagonal in fp64, whose error is checked at every step.
struct CheckedDiagonal {
    double value = 0, error = infinity();

#if NORMALIZE
    // The key of this pair, d² / 2m, and a step to the next.
    INLINE double next(const Tile& tile, int a, int b) {
        const Term<double> row = tile.rows.exact[a], column = tile.columns.exact[b];
        const double gain = row.inverse * column.inverse;
        if (!(error * gain <= tile.budget)) {
            value = direct_sum(tile, a, b);
            error = tile.fresh * tile.rows.moments[a].norm * tile.columns.moments[b].norm;
        }
        const double key = fma(-value, gain, row.base + column.base);
        value = advanced(value, row, column);
        error = fma(tile.rows.weights[a], tile.columns.weights[b], error);
        return key;
    }
#else
    // Negative if the value is too inexact to use.
    INLINE double headroom(const Tile& tile) const { return fma(tile.budget, value, -error); }

    INLINE void restart(const Tile& tile, double sum) {
        value = sum;
        error = tile.fresh * sum;
    }

    template <class Terms> INLINE void advance(const Terms& row, const Terms& column) {
        const double leaving = row.first - column.first, entering = row.second - column.second;
        const double grown = fma(entering, entering, value);
        value = fma(-leaving, leaving, grown);
        error += grown;
    }

    // The key of this pair, d², and a step to the next.
    INLINE double next(const Tile& tile, int a, int b) {
        const Term<double> row = tile.rows.exact[a], column = tile.columns.exact[b];
        if (headroom(tile) < 0) restart(tile, direct_sum(tile, a, b));
        const double key = value + (row.base + column.base);
        advance(row, column);
        return key;
    }
#endif
};

// Part n of pack p is diagonal `n * PACKS + p` of a thread.
struct Packs {
    Pack value[PACKS];
};

#if NORMALIZE
// A block's points one after another, less the first of them. Lower modes need no fp64 for it.
struct PointReader {
    const Block& block;
    const int first;
    int read = 0;
    Wide point = 0;

    INLINE Wide next() {
        const int entry = first + LANES * read++;
        if (PRECISION == FP64) return Wide(block.values[entry] - block.values[first]);
        if (SCREENED) {
            const Split now = block.splits[entry], start = block.splits[first];
            return (now.high - start.high) + (now.low - start.low);
        }
        return entry == first ? point : point += block.rises[entry].from_previous;
    }
    // The n-th point less the mean of the window that it starts.
    INLINE Wide from_mean(int n) const {
        const int entry = first + LANES * n;
        return PRECISION == FP64 ? Wide(-block.moments[entry].offset) : block.rises[entry].from_mean;
    }
};

// The covariances of one row with `DIAGONALS` columns. The columns' points rotate through registers.
template <Summation SUMMATION> RARE Packs summed_covariances(const Tile& tile, int a, int b) {
    PointReader row{tile.rows, a}, column{tile.columns, b};
    const Wide row_mean = -row.from_mean(0);
    Wide points[DIAGONALS], means[DIAGONALS];
    Dot<SUMMATION> dots[PACKS];
#pragma unroll
    for (int n = 0; n < DIAGONALS; ++n) {
        points[n] = column.next();
        means[n] = points[n] - column.from_mean(n);
    }
    for (int left = tile.rules.window; left > 0; left -= DIAGONALS) {
#pragma unroll
        for (int t = 0; t < DIAGONALS; ++t) {
            const Wide centred = row.next() - row_mean;
#pragma unroll
            for (int p = 0; p < PACKS; ++p) {
                Wide own[PACKED];
#pragma unroll
                for (int n = 0; n < PACKED; ++n)
                    own[n] = points[(t + n * PACKS + p) % DIAGONALS] - means[n * PACKS + p];
                if (t < left) dots[p].add(centred, own);
            }
            points[t] = column.next();
        }
    }
    Packs packs;
#pragma unroll
    for (int p = 0; p < PACKS; ++p) packs.value[p] = dots[p].total();
    return packs;
}

INLINE Packs first_covariances(const Tile& tile, int a, int b) {
#if PRECISION == FP16
    if (tile.rules.summation == IN_PACKS) return summed_covariances<IN_PACKS>(tile, a, b);
    if (tile.rules.summation == COMPENSATED) return summed_covariances<COMPENSATED>(tile, a, b);
#endif
    return summed_covariances<IN_WIDE>(tile, a, b);
}

// A thread's diagonals in the mode's type. One bound covers them all, and is checked once in `LEG` steps.
struct UncheckedDiagonals : Packs {
    Wide error = infinity();

    INLINE UncheckedDiagonals() : Packs{} {}

    // Whether the next leg can run unchecked. If not, it goes from `to_checked` to `from_checked`.
    // The whole warp must call this. It restarts together, since it would wait for one thread anyway.
    INLINE bool enter_leg(const Tile& tile, int a, int b) {
        const Leg row = tile.rows.legs[a], column = tile.columns.legs[b];
        const Wide added = row.weight * column.weight, fresh = Wide(tile.fresh) * row.peak * column.peak;
        const auto suffices = [&](Wide before) {
            return (before + added) * (row.inverse * column.inverse) <= Wide(tile.budget);
        };
        if (__any_sync(WHOLE_WARP, !suffices(error) && suffices(fresh))) {
            static_cast<Packs&>(*this) = first_covariances(tile, a, b);
            error = fresh;
        }
        const bool unchecked = suffices(error);
        if (unchecked || !isfinite(added)) error += added;
        return unchecked;
    }

    INLINE void to_checked(const Tile& tile, int a, int b, CheckedDiagonal* diagonals) const {
        const double unscale = 1 / (tile.rows.scale(a) * tile.columns.scale(b));
#pragma unroll
        for (int n = 0; n < DIAGONALS; ++n) {
            const Wide carried = part(value[n % PACKS], n / PACKS);
            diagonals[n] =
                isfinite(carried) ? CheckedDiagonal{carried * unscale, error * unscale} : CheckedDiagonal{};
        }
    }

    INLINE void from_checked(const Tile& tile, int a, int b, const CheckedDiagonal* diagonals) {
        const double scale = tile.rows.scale(a) * tile.columns.scale(b);
        double most = 0;
#pragma unroll
        for (int n = 0; n < DIAGONALS; ++n) most = greater(most, diagonals[n].error);
#pragma unroll
        for (int p = 0; p < PACKS; ++p) {
            value[p] = packed(
                Wide(diagonals[p].value * scale), Wide(diagonals[DIAGONALS - PACKS + p].value * scale)
            );
        }
        error = Wide(most * scale);
    }
};
#else
// The d² of one row to `PACKS` columns. The columns' points rotate through registers.
RARE Packs first_differences(const Tile& tile, int a, int b) {
    const double *row = tile.rows.values + a, *column = tile.columns.values + b;
    double points[PACKS];
    Packs sums = {};
#pragma unroll
    for (int p = 0; p < PACKS; ++p) points[p] = *column++;
    for (int left = tile.rules.window; left > 0; left -= PACKS, row += PACKS, column += PACKS) {
#pragma unroll
        for (int t = 0; t < PACKS; ++t) {
#pragma unroll
            for (int p = 0; p < PACKS; ++p) {
                const double apart = row[t] - points[(t + p) % PACKS];
                if (t < left) sums.value[p] = fma(apart, apart, sums.value[p]);
            }
            points[t] = column[t];
        }
    }
    return sums;
}
#endif
