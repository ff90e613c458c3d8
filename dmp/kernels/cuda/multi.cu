// The kernel for several dimensions: the (MP)^N of Raoofy's dissertation.
//
//     cov[i+1, j+1] = cov[i, j] + df[i]·dg[j] + dg[i]·df[j]        (or that of d²: see recurrence.cuh)
//
// At each step of a diagonal, every dimension's recurrence gives a distance. These are sorted, and
// the sum of the first k + 1 is offered to the shortlists of subspace size k + 1. The sort is most of
// the work, so a thread spends its registers on dimensions rather than on diagonals.
#include "terms.cuh"
#include "measure.cuh"
#include "recurrence.cuh"
#include "shortlist.cuh"
#include "subspace.cuh"
#include "windows.cuh"

// The square root of a key. For z-normalised distance in fp64 a float will do: the promise allows
// two rivals 3.1e-5 between them, of which the recurrence takes 2e-5 and these roundings under 8e-6.
#if PRECISION == FP16
using Root = Pack;
INLINE Root root_of(Pack key) { return h2sqrt(greater(key, filled<Pack>(0))); }
#else
using Root = Key;
INLINE Root root_of(Pack key) { return sqrt(greater(Key(key), Key(0))); }
#endif

using CheckedWires = CheckedDiagonal[WIRES][PACKED];

#if NORMALIZE
RARE Pack checked_keys(const Tile& tile, int a, int b, CheckedDiagonal* diagonals) {
    Wide keys[PACKED];
    for (int n = 0; n < PACKED; ++n) keys[n] = Wide(diagonals[n].next(tile, a, b + n * LANES));
    return packed(keys[0], keys[PACKED - 1]);
}

// One dimension's diagonals, and whether their last leg was in fp64.
struct Wire {
    UncheckedDiagonals run;
    bool checked;
};

RARE Wire entering_leg(const Tile& tile, int a, int b, Wire wire, CheckedDiagonal* spare) {
    if (wire.checked) wire.run.from_checked(tile, a, b, spare);
    wire.checked = !wire.run.enter_leg(tile, a, b);
    if (wire.checked) wire.run.to_checked(tile, a, b, spare);
    return wire;
}

// A thread's dimensions. `spare` is in local memory, and serves the wires in `checked` for one leg.
struct Wires {
    UncheckedDiagonals runs[WIRES];
    unsigned checked = 0;

    INLINE void enter_leg(const Cursor& at, CheckedWires& spare) {
        const unsigned was_checked = checked;
        checked = 0;
#pragma unroll
        for (int w = 0; w < WIRES; ++w) {
            const Wire before{runs[w], bool(was_checked >> w & 1)};
            const Wire entered = entering_leg(at.tile, at.a(w), at.b(w), before, spare[w]);
            runs[w] = entered.run;
            checked |= unsigned(entered.checked) << w;
        }
    }

    INLINE void next(const Cursor& at, const TermReader& reader, CheckedWires& spare, Pack (&keys)[WIRES]) {
#pragma unroll
        for (int w = 0; w < WIRES; ++w) {
            const Term<Pack> row = reader.row(at, w), column = reader.column(at, w);
            Pack& covariance = runs[w].value[0];
            keys[w] = fused(covariance * column.inverse, -row.inverse, row.base + column.base);
            covariance = advanced(covariance, row, column);
        }
        if (__builtin_expect(checked != 0, 0)) {
#pragma unroll
            for (int w = 0; w < WIRES; ++w) {
                if (checked >> w & 1) keys[w] = checked_keys(at.tile, at.a(w), at.b(w), spare[w]);
            }
        }
    }
};
#else
// The promise for raw distance is relative to each key, which no bound made ahead of a leg can know.
struct Wires {
    INLINE void enter_leg(const Cursor&, CheckedWires&) {}

    INLINE void next(const Cursor& at, const TermReader&, CheckedWires& diagonals, Pack (&keys)[WIRES]) {
#pragma unroll
        for (int w = 0; w < WIRES; ++w) keys[w] = diagonals[w][0].next(at.tile, at.a(w), at.b(w));
    }
};
#endif

RARE void offer_open_pairs(const Tile& tile, int wire, int i, int j, Key sum) {
    const Cursor at{tile, i, j, int(threadIdx.x % LANES)};
    if (j - i > tile.highest) return;
    of_rows(tile).offer(at.a(wire), word_of(sum, j));
    of_columns(tile).offer(at.b(wire), word_of(sum, i));
}

INLINE void offer(const Cursor& at, const TermReader& reader, const Key (&sums)[PACKED][WIRES]) {
    bool open[PACKED][WIRES], any_open = false;
#pragma unroll
    for (int w = 0; w < WIRES; ++w) {
        const unsigned row = reader.row_threshold(w);
        const Thresholds column = reader.column_threshold(w);
#pragma unroll
        for (int n = 0; n < PACKED; ++n) {
            any_open |= open[n][w] = unsigned(word_of(sums[n][w], 0) >> 32) <= max(row, column.part[n]);
        }
    }
    if (__builtin_expect(any_open, 0)) {
#pragma unroll
        for (int k = 0; k < PACKED * WIRES; ++k) {
            const int n = k / WIRES, w = k % WIRES;
            if (open[n][w]) offer_open_pairs(at.tile, w, at.i, at.j + n, sums[n][w]);
        }
    }
}

// Sums are never in half precision, which could not tell most neighbours apart.
INLINE void sum_subspaces(const Cursor& at, const Pack (&keys)[WIRES], Key (&sums)[PACKED][WIRES]) {
    Root roots[WIRES];
#pragma unroll
    for (int w = 0; w < WIRES; ++w) roots[w] = root_of(keys[w]);
    rank(roots, at.tile.rules, at.lane, WHOLE_WARP);
#pragma unroll
    for (int n = 0; n < PACKED; ++n) {
#pragma unroll
        for (int w = 0; w < WIRES; ++w) sums[n][w] = part(roots[w], n);
        accumulate(sums[n], at.lane, WHOLE_WARP);
    }
}

KERNEL walk(ARGUMENT Tile tile) {
    const auto [top, stop, diagonal] = tile.walks[blockIdx.x];
    Cursor at{tile, top, top + diagonal + int(threadIdx.x / LANES) * PACKED, int(threadIdx.x % LANES)};
    TermReader reader(at);
    Wires wires;
    CheckedWires diagonals;
#pragma unroll 1
    for (; at.i < stop; ++at.i, ++at.j, reader.step()) {
        Pack keys[WIRES];
        Key sums[PACKED][WIRES];
        if (__builtin_expect(at.i % LEG == 0, 0)) {
            reader.enter_leg(at);
            wires.enter_leg(at, diagonals);
        }
        wires.next(at, reader, diagonals, keys);
        sum_subspaces(at, keys, sums);
        offer(at, reader, sums);
    }
}
