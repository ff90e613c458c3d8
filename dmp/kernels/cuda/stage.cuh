// The windows of `STAGE` steps of a walk, in shared memory, each with the threshold that a pair must clear.
//
// A pair is *open* for a window if it could enter that window's shortlist. The test is the sign of
//
//     covariance * the partner's factor + its own threshold        (for raw distance, d² + its threshold)
//
// Nothing in it is ever NaN, whose sign is unreliable.
#include "shortlist.cuh"

// Z-normalised keys under this are 0, so that exact repeats tie, and a window that has one can close.
constexpr Key NEGLIGIBLE = PRECISION == FP64 ? 0x1p-36 : 0x1p-22;
// They end at 2. Those that rounding takes far beyond stop here.
constexpr Key FARTHEST = 3;
// More than a word cuts from a key, and than the sign test can differ from the key by rounding.
constexpr Key KEY_SLACK = PRECISION == FP64 ? 0x1p-30 : 0x1p-19;
constexpr unsigned SIGNS = PACKED == 2 ? 0x80008000u : 0x80000000u;

// A pack of windows in shared memory. `factor` is a term's `inverse`, negated.
struct alignas(16) Staged {
    Pack first, second, factor, threshold;
};

// A thread's columns. The padding puts those of neighbouring threads in different banks.
struct ColumnRun {
    Staged columns[DIAGONALS];
    char padding[16];
};

constexpr int RUNS = THREADS + STAGE / DIAGONALS;
__shared__ Staged staged_rows[STAGE];
__shared__ ColumnRun staged_runs[RUNS];

INLINE Staged& staged_column(unsigned n) { return staged_runs[n / DIAGONALS].columns[n % DIAGONALS]; }

INLINE Key clamped(Key key) { return key < NEGLIGIBLE ? 0 : lesser(key, FARTHEST); }

INLINE unsigned signs(Pack value, const Staged& own, const Staged& partner) {
    return high_bits(NORMALIZE ? fused(value, partner.factor, own.threshold) : value + own.threshold);
}

// The threshold of a window, against partners from `first_partner` on.
INLINE Real threshold_of(const Shortlists& lists, int entry, Wide inverse, int first_partner) {
    const Word best = lists.words ? __ldcg(lists.last() + entry) : 0;
    if (inverse == 0 || best <= word_of(0, max(first_partner, 0))) return rounded_down(infinity());
#if NORMALIZE
    return rounded_down(key_of(best) < FARTHEST ? (1 - KEY_SLACK - key_of(best)) / inverse : -infinity());
#else
    return -fma(key_of(best), 1 + KEY_SLACK, 0x1p-1022);  // The least normal number lets a 0 tie with a 0.
#endif
}

// A pack of two windows, `apart` places from each other.
INLINE Staged staged(const Block& block, const Shortlists& lists, int window, int apart, int first_partner) {
    const int entry = block.entry(0, window, 0);
    const Term<Real> low = block.terms[entry], high = block.terms[entry + apart];
    const Real low_threshold = threshold_of(lists, entry, widened(low.inverse), first_partner);
    const Real high_threshold =
        apart ? threshold_of(lists, entry + apart, widened(high.inverse), first_partner) : low_threshold;
    return {
        packed(low.first, high.first),
        packed(low.second, high.second),
        -packed(low.inverse, high.inverse),
        packed(low_threshold, high_threshold),
    };
}

INLINE void stage(const Tile& tile, int i, int j) {
    __syncthreads();
    for (int n = threadIdx.x; n < STAGE; n += THREADS)
        staged_rows[n] = staged(tile.rows, of_rows(tile), i + n, 0, j);
    for (int n = threadIdx.x; n < RUNS * DIAGONALS; n += THREADS) {
        staged_column(n) = staged(tile.columns, of_columns(tile), j + n, DIAGONALS - PACKS, i);
    }
    __syncthreads();
}
