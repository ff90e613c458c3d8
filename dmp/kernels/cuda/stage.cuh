// The windows of `STAGE` steps of a walk, in shared memory, each with the threshold that a pair must clear.
//
// A pair is *open* for a window if it could enter that window's shortlist. The test is the sign of
//
//     covariance * the partner's factor + its own threshold        (for raw distance, d² + its threshold)
//
// Nothing in it is ever NaN, whose sign is unreliable.
#include "shortlist.cuh"

// More than a word cuts from a key, and than the sign test can differ from the key by rounding.
constexpr Wide KEY_SLACK = PRECISION == FP64 ? 0x1p-30 : 0x1p-19;
[[maybe_unused]] constexpr unsigned SIGNS = PACKED == 2 ? 0x80008000u : 0x80000000u;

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

INLINE unsigned signs(Pack value, const Staged& own, const Staged& partner) {
    return high_bits(NORMALIZE ? fused(value, partner.factor, own.threshold) : value + own.threshold);
}

// The threshold of a window, against partners from `first_partner` on.
INLINE Real threshold_of(const Shortlists& lists, int entry, Wide inverse, int first_partner) {
    const Word best = lists.words ? __ldcg(lists.last() + entry) : 0;
    if (inverse == 0 || best <= word_of(0, max(first_partner, 0))) return rounded_down(infinity());
#if NORMALIZE
    const Wide key = Wide(key_of(best));
    return rounded_down(key < Wide(FARTHEST) ? (1 - KEY_SLACK - key) / inverse : -infinity());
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

// The hot loop: `visit(step, row, column)` for each step of a leg, where `column(p)` is that of pack p.
// A step reads one new row and one new column from shared memory, and finds its other columns in registers.
template <class Visit> INLINE void for_each_step(int first_step, Visit visit) {
    const ColumnRun* run = staged_runs + threadIdx.x + first_step / DIAGONALS;
    Staged columns[PACKS];
#pragma unroll
    for (int p = 0; p < PACKS - 1; ++p) columns[p] = run->columns[p];
#pragma unroll 1
    for (int step = first_step; step < first_step + LEG; step += DIAGONALS, ++run) {
#pragma unroll
        for (int s = 0; s < DIAGONALS; ++s) {
            const int newest = s + PACKS - 1;
            columns[newest % PACKS] = run[newest / DIAGONALS].columns[newest % DIAGONALS];
            const Staged row = staged_rows[step + s];
            visit(step + s, row, [&](int p) -> const Staged& { return columns[(s + p) % PACKS]; });
        }
    }
}

// One thread block's walk. A thread follows `DIAGONALS` neighbouring diagonals, a leg at a time.
template <class ThreadDiagonals> INLINE void run_walk(const Tile& tile) {
    const auto [top, stop, diagonal] = tile.walks[blockIdx.x];
    ThreadDiagonals diagonals(tile, MARGIN + top, MARGIN + top + diagonal + threadIdx.x * DIAGONALS);
    for (int i = top; i < stop; i += STAGE) {
        stage(tile, i, i + diagonal);
        for (int step = 0; step < min(STAGE, stop - i); step += LEG) {
            diagonals.leg(tile, i, i + diagonal, step);
        }
    }
}
