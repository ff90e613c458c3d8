// The kernel for one dimension.
//
//     cov[i+1, j+1] = cov[i, j] + df[i]·dg[j] + dg[i]·df[j]
//     d²[i+1, j+1] = d²[i, j] + (a[i+m] - b[j+m])² - (a[i] - b[j])²         (raw distance)
//
// There is no argmin in the loop, only the sign tests of stage.cuh. A pair that passes one gets a key
// and an atomic.
#include "flats.cuh"
#include "measure.cuh"
#include "recurrence.cuh"
#include "stage.cuh"
#include "windows.cuh"

// Offer this thread's open pairs at a step of the stage whose corner is (i, j).
RARE void offer_open_pairs(const Tile& tile, int i, int j, int step, Packs packs) {
    const Shortlists by_row = of_rows(tile), by_column = of_columns(tile);
    const Staged row = staged_rows[step];
    const int own = i + step, first = threadIdx.x * DIAGONALS + step, last_partner = own + tile.highest;
    Word nearest = EMPTY;
#pragma unroll
    for (int p = 0; p < PACKS; ++p) {
        const Staged column = staged_column(first + p);
        const unsigned for_row = signs(packs.value[p], row, column);
        const unsigned for_column = signs(packs.value[p], column, row);
        if (!((for_row | for_column) & SIGNS)) continue;
#pragma unroll
        for (int n = 0; n < PACKED; ++n) {
            const int partner = j + first + n * PACKS + p;
            const Wide gain = part(row.factor, n) * part(column.factor, n), value = part(packs.value[p], n);
            if (gain == 0 || partner > last_partner) continue;
            const Key key = NORMALIZE ? clamped(fused(-value, gain, Wide(1))) : value;
            const unsigned sign = 1u << (32 * (n + 1) / PACKED - 1);
            if (for_column & sign) by_column.insert(MARGIN + partner, word_of(key, own));
            if (!(for_row & sign)) continue;
            if (by_row.length > 1) by_row.insert(MARGIN + own, word_of(key, partner));
            nearest = min(nearest, word_of(key, partner));
        }
    }
    // A warp's atomics on one row queue up, so a row that takes one neighbour is offered one.
    if (by_row.length == 1 && nearest != EMPTY) by_row.insert(MARGIN + own, nearest);
}

template <class ThreadDiagonals>
INLINE void run_leg(const Tile& tile, int i, int j, int first_step, ThreadDiagonals& diagonals) {
    for_each_step(first_step, [&](int step, const Staged& row, auto column) {
        const Packs packs = diagonals.at(tile, MARGIN + i + step, MARGIN + j + threadIdx.x * DIAGONALS + step);
        unsigned open = 0;
#pragma unroll
        for (int p = 0; p < PACKS; ++p)
            open |= signs(packs.value[p], row, column(p)) | signs(packs.value[p], column(p), row);
        if (__builtin_expect((open & SIGNS) != 0, 0)) offer_open_pairs(tile, i, j, step, packs);
#pragma unroll
        for (int p = 0; p < PACKS; ++p) diagonals.advance(p, row, column(p));
    });
}

#if NORMALIZE
// A leg whose error bound is too large for the hot loop: in fp64, a diagonal at a time.
RARE void check_leg(const Tile& tile, int first_a, int first_b, CheckedDiagonal* diagonals) {
    for (int n = 0; n < DIAGONALS; ++n) {
        CheckedDiagonal diagonal = diagonals[n];
        for (int a = first_a, b = first_b + n; a < first_a + LEG; ++a, ++b) {
            const Key key = clamped(Key(diagonal.next(tile, a, b)));
            const bool varying = tile.rows.kinds[a] == VARYING && tile.columns.kinds[b] == VARYING;
            if (!varying || b - a > tile.highest) continue;
            of_rows(tile).offer(a, word_of(key, b - MARGIN));
            of_columns(tile).offer(b, word_of(key, a - MARGIN));
        }
        diagonals[n] = diagonal;
    }
}

struct ThreadDiagonals : UncheckedDiagonals {
    INLINE ThreadDiagonals(const Tile&, int, int) {}
    INLINE Packs at(const Tile&, int, int) const { return *this; }
    INLINE void advance(int p, const Staged& row, const Staged& column) {
        value[p] = advanced(value[p], row, column);
    }

    INLINE void leg(const Tile& tile, int i, int j, int step) {
        const int a = MARGIN + i + step, b = MARGIN + j + threadIdx.x * DIAGONALS + step;
        if (enter_leg(tile, a, b)) return run_leg(tile, i, j, step, *this);
        CheckedDiagonal checked[DIAGONALS];
        to_checked(tile, a, b, checked);
        check_leg(tile, a, b, checked);
        from_checked(tile, a, b, checked);
    }
};
#else
// The promise for raw distance is relative to each key, so it is checked at each step, by one more sign.
struct ThreadDiagonals {
    CheckedDiagonal checked[PACKS];

    INLINE ThreadDiagonals(const Tile& tile, int a, int b) { restart(tile, a, b); }
    INLINE void advance(int p, const Staged& row, const Staged& column) { checked[p].advance(row, column); }
    INLINE void leg(const Tile& tile, int i, int j, int step) { run_leg(tile, i, j, step, *this); }

    INLINE void restart(const Tile& tile, int a, int b) {
        const Packs sums = first_differences(tile, a, b);
#pragma unroll
        for (int p = 0; p < PACKS; ++p) checked[p].restart(tile, sums.value[p]);
    }

    INLINE Packs at(const Tile& tile, int a, int b) {
        unsigned inexact = 0;
#pragma unroll
        for (int p = 0; p < PACKS; ++p) inexact |= high_bits(checked[p].headroom(tile));
        if (__builtin_expect((inexact & SIGNS) != 0, 0)) restart(tile, a, b);
        Packs packs;
#pragma unroll
        for (int p = 0; p < PACKS; ++p) packs.value[p] = checked[p].value;
        return packs;
    }
};
#endif

KERNEL walk(ARGUMENT Tile tile) { run_walk<ThreadDiagonals>(tile); }
