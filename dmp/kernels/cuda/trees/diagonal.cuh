// A pair of windows that slides along its diagonal, by SCAMP's recurrence
//
//     cov[i+1, j+1] = cov[i, j] + df[i]·dg[j] + dg[i]·df[j]
//
// Rows have stored terms. The partner's are carried along, so that the device needs only the bare series.
// Rounding is in proportion to the loudest windows passed, so a pair far below those is summed afresh.
#include "kernel.cuh"

// Of a variance. A few thousand steps then leave a key well inside the fp64 promise.
constexpr double TRUST = 1.0 / 1024;

// `inverse` is 1 / norm, or NaN if the window is flat or missing.
struct alignas(16) Terms {
    double of[TERMS];

    INLINE double inverse() const { return of[INVERSE]; }
};

// A span, which begins at row `first`. So do its arrays.
struct Rows {
    const double *values, *means;
    const Terms* terms;
    long long first;
    int count, window;
};

// The points [first, stop) of the partner series. All others count as missing.
struct Stretch {
    const double* values;
    long long first, stop;
};

// The partner's points are measured from `level`, at which the missing ones, its `gaps`, stand.
struct Pair {
    long long column;
    int row, gaps;
    double level, mean, variance, covariance, peak, least_inverse;

    // Counts a gap as `sign`.
    INLINE double point(const Stretch& stretch, long long t, int sign) {
        const bool inside = t >= stretch.first && t < stretch.stop;
        const double value = inside ? stretch.values[t - stretch.first] : 0;
        if (inside && isfinite(value)) return value - level;
        gaps += sign;
        return 0;
    }

    INLINE void sum_afresh(const Rows& rows, const Stretch& stretch) {
        level = mean = variance = covariance = gaps = 0;
        level = point(stretch, column, 0);
        for (int t = 0; t < rows.window; ++t) mean += point(stretch, column + t, 1);
        mean /= rows.window;
        const double row_mean = rows.means[row];
        for (int t = 0; t < rows.window; ++t) {
            const double centred = point(stretch, column + t, 0) - mean;
            variance = fma(centred, centred, variance);
            covariance = fma(centred, rows.values[row + t] - row_mean, covariance);
        }
        peak = variance, least_inverse = rows.terms[row].inverse();
    }

    // `way` is 1 for down and -1 for up.
    INLINE void step(const Rows& rows, const Stretch& stretch, int way) {
        const int back = min(way, 0);
        const double leaving = point(stretch, column + back, -way);
        const double entering = point(stretch, column + back + rows.window, way);
        const double rise = way * (entering - leaving), next = fma(rise, 1.0 / rows.window, mean);
        const double dg = (entering - next) + (leaving - mean);
        const Terms& terms = rows.terms[row + back];
        covariance = fma(dg, way * terms.of[DF], fma(rise, terms.of[DG], covariance));
        variance = fma(rise, dg, variance), mean = next;
        row += way, column += way;
        const double loudness = fma(mean, mean, variance), inverse = rows.terms[row].inverse();
        if (loudness > peak) peak = loudness;
        // A missing row's loudness is unknown, so its NaN stays until the next fresh sum.
        if (inverse < least_inverse || inverse != inverse) least_inverse = inverse;
    }

    // 1 - correlation if that is under `bar`, and otherwise `bar`, as for any flat or missing window.
    INLINE double key(const Rows& rows, const Stretch& stretch, double bar) {
        const double inverse = rows.terms[row].inverse();
        if (gaps || inverse != inverse) return bar;
        if (variance < TRUST * peak || !(inverse * sqrt(TRUST) <= least_inverse)) sum_afresh(rows, stretch);
        const double scaled = covariance * inverse, least = 1 - bar;
        if (variance < FAINTEST * FAINTEST || scaled * fabs(scaled) <= variance * least * fabs(least))
            return bar;
        return max(1 - scaled / sqrt(variance), 0.0);
    }
};
