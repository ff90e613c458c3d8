// A pair of windows that slides along its diagonal, by SCAMP's recurrence
//
//     cov[i+1, j+1] = cov[i, j] + df[i]·dg[j] + dg[i]·df[j]
//
// Rows have stored terms. The partner's are carried along, so that the device needs only the bare series.
// Rounding is in proportion to the largest norms passed, so a pair far below those is summed afresh.
#include "kernel.cuh"

// Of the largest variance passed. A few thousand steps then leave a key well inside the fp64 promise.
constexpr double MIN_VARIANCE_SHARE = 1.0 / 1024;

// A row's terms. `inverse` is 1 / norm, or NaN if the window is flat or missing.
struct alignas(16) RowTerms {
    double of[TERMS];

    INLINE double inverse() const { return of[INVERSE]; }
};

// A span, which begins at row `first`. So do its arrays.
struct WalkRows {
    const double *values, *means;
    const RowTerms* terms;
    long long first;
    int count, window;
};

// The points [first, stop) of the partner series, and which of their windows are valid. No other is.
struct PartnerRange {
    const double* values;
    const bool* valid;
    long long first, stop;
};

// A row and its partner, whose points are measured from `level`.
struct SlidingPair {
    long long column;
    int row;
    double level, mean, variance, covariance, peak, least_inverse;

    // Any finite value lets the recurrence pass through missing windows.
    INLINE double point(const PartnerRange& range, long long t) const {
        const double value = t >= range.first && t < range.stop ? range.values[t - range.first] : level;
        return isfinite(value) ? value - level : 0;
    }

    INLINE void sum_afresh(const WalkRows& rows, const PartnerRange& range) {
        level = mean = variance = covariance = 0;
        level = point(range, column);
        for (int t = 0; t < rows.window; ++t) mean += point(range, column + t);
        mean /= rows.window;
        const double row_mean = rows.means[row];
        for (int t = 0; t < rows.window; ++t) {
            const double centred = point(range, column + t) - mean;
            variance = fma(centred, centred, variance);
            covariance = fma(centred, rows.values[row + t] - row_mean, covariance);
        }
        peak = variance, least_inverse = rows.terms[row].inverse();
    }

    // `direction` is 1 for down and -1 for up.
    INLINE void step(const WalkRows& rows, const PartnerRange& range, int direction) {
        const int back = min(direction, 0);
        const double leaving = point(range, column + back);
        const double entering = point(range, column + back + rows.window);
        const double rise = direction * (entering - leaving), next = fma(rise, 1.0 / rows.window, mean);
        const double dg = (entering - next) + (leaving - mean);
        const RowTerms& terms = rows.terms[row + back];
        covariance = fma(dg, direction * terms.of[DF], fma(rise, terms.of[DG], covariance));
        variance = fma(rise, dg, variance), mean = next;
        row += direction, column += direction;
        const double size = fma(mean, mean, variance), inverse = rows.terms[row].inverse();
        if (size > peak) peak = size;
        // A missing row's norm is unknown, so its NaN stays until the next fresh sum.
        if (inverse < least_inverse || inverse != inverse) least_inverse = inverse;
    }

    // 1 - correlation or `threshold` if that is less, or if a window is flat or missing.
    INLINE double key(const WalkRows& rows, const PartnerRange& range, double threshold) {
        const double inverse = rows.terms[row].inverse();
        const bool inside = column >= range.first && column + rows.window <= range.stop;
        if (!inside || !range.valid[column - range.first] || inverse != inverse) return threshold;
        if (variance < MIN_VARIANCE_SHARE * peak || !(inverse * sqrt(MIN_VARIANCE_SHARE) <= least_inverse))
            sum_afresh(rows, range);
        const double scaled = covariance * inverse, least = 1 - threshold;
        if (variance < FLAT_NORM * FLAT_NORM || scaled * fabs(scaled) <= variance * least * fabs(least))
            return threshold;
        return max(1 - scaled / sqrt(variance), 0.0);
    }
};
