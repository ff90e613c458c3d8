// The mean and the norm of consecutive points, by direct sums.
#include "layout.cuh"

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
