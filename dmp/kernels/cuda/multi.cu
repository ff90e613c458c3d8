// The walk of several dimensions: the (MP)^N of Raoofy's dissertation.
//
// At each step of a diagonal, every dimension's recurrence gives a distance. These are sorted, and
// the sum of the first k + 1 is offered to the shortlists of subspace size k + 1. The sort is most of
// the work, so a thread spends its registers on dimensions rather than on diagonals. Terms come through
// the L1 cache, where a neighbouring diagonal left them a step ago: many dimensions outgrow shared memory.
#include "measure.cuh"
#include "recurrence.cuh"
#include "shortlist.cuh"
#include "subspace.cuh"
#include "windows.cuh"

// The square root of a key. For z-normalised distance in fp64 a float will do: the promise allows
// two rivals 3.1e-5 between them, of which the recurrence takes 2e-5 and these roundings under 8e-6.
#if PRECISION >= FP16
using Root = Pack;
INLINE Root root_of(Pack key) { return h2sqrt(greater(key, filled<Pack>(0))); }
#else
using Root = Key;
INLINE Root root_of(Pack key) { return sqrt(greater(Key(key), Key(0))); }
#endif

// Where a thread is: its diagonal's pair of windows, and its share of their dimensions.
struct Cursor {
    const Tile& tile;
    int i, j, lane;

    INLINE int a(int wire) const { return tile.rows.entry(wire, i, lane); }
    INLINE int b(int wire) const { return tile.columns.entry(wire, j, lane); }
};

#if NORMALIZE
INLINE Term<Pack> terms_at(const Block& block, int entry, int apart) {
    const Term<Real> low = block.terms[entry], high = block.terms[entry + apart * LANES];
    return {
        packed(low.first, high.first),
        packed(low.second, high.second),
        packed(low.inverse, high.inverse),
        packed(low.base, high.base),
    };
}

RARE Pack checked_keys(const Tile& tile, int a, int b, Checked* diagonals) {
    Wide keys[PACKED];
    for (int n = 0; n < PACKED; ++n) keys[n] = Wide(diagonals[n].next(tile, a, b + n * LANES));
    return packed(keys[0], keys[PACKED - 1]);
}

// `spare` is in local memory, and serves the wires in `checked` for one leg.
struct Wires {
    Run runs[WIRES];
    unsigned checked = 0;

    INLINE void enter_leg(const Cursor& at, Checked (&spare)[WIRES][PACKED]) {
#pragma unroll
        for (int w = 0; w < WIRES; ++w) {
            if (checked >> w & 1) runs[w].take_back(at.tile, at.a(w), at.b(w), spare[w]);
            checked &= ~(1u << w);
            if (runs[w].enter_leg(at.tile, at.a(w), at.b(w))) continue;
            runs[w].hand_over(at.tile, at.a(w), at.b(w), spare[w]);
            checked |= 1u << w;
        }
    }

    INLINE void next(const Cursor& at, Checked (&spare)[WIRES][PACKED], Pack (&keys)[WIRES]) {
#pragma unroll
        for (int w = 0; w < WIRES; ++w) {
            const Term<Pack> row = terms_at(at.tile.rows, at.a(w), 0);
            const Term<Pack> column = terms_at(at.tile.columns, at.b(w), PACKED - 1);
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
    INLINE void enter_leg(const Cursor&, Checked (&)[WIRES][PACKED]) {}

    INLINE void next(const Cursor& at, Checked (&diagonals)[WIRES][PACKED], Pack (&keys)[WIRES]) {
#pragma unroll
        for (int w = 0; w < WIRES; ++w) keys[w] = diagonals[w][0].next(at.tile, at.a(w), at.b(w));
    }
};
#endif

RARE void settle(const Tile& tile, int wire, int i, int j, Key sum) {
    const Cursor at{tile, i, j, int(threadIdx.x % LANES)};
    if (j - i > tile.highest) return;
    of_rows(tile).offer(at.a(wire), word_of(sum, j));
    of_columns(tile).offer(at.b(wire), word_of(sum, i));
}

// The worst word of each of a thread's wires, for one window after another.
struct Bars {
    const Word* word;
    int stride;

    INLINE Bars(const Block& block, const Shortlists& lists, int entry)
        : word(lists.last() + entry), stride(block.places * LANES) {}

    // Only high halves are compared, which lets a few more pairs through.
    INLINE unsigned at(int wire, int ahead) const {
        return __ldca(word + (long long)wire * stride + ahead * LANES) >> 32;
    }
};

INLINE void offer(const Cursor& at, const Bars& rows, const Bars& columns, const Key (&sums)[PACKED][WIRES]) {
    bool open[PACKED][WIRES], any_open = false;
#pragma unroll
    for (int w = 0; w < WIRES; ++w) {
        const unsigned row = rows.at(w, 0);
#pragma unroll
        for (int n = 0; n < PACKED; ++n) {
            any_open |= open[n][w] = unsigned(word_of(sums[n][w], 0) >> 32) <= max(row, columns.at(w, n));
        }
    }
    if (__builtin_expect(any_open, 0)) {
#pragma unroll
        for (int k = 0; k < PACKED * WIRES; ++k) {
            const int n = k / WIRES, w = k % WIRES;
            if (open[n][w]) settle(at.tile, w, at.i, at.j + n, sums[n][w]);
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
    Bars rows(tile.rows, of_rows(tile), at.a(0));
    // An AB-join reads its rows' bars twice, which is cheaper than a branch.
    Bars columns = tile.by_column ? Bars(tile.columns, of_columns(tile), at.b(0)) : rows;
    Wires wires;
    Checked diagonals[WIRES][PACKED];
#pragma unroll 1
    for (; at.i < stop; ++at.i, ++at.j, rows.word += LANES, columns.word += LANES) {
        Pack keys[WIRES];
        Key sums[PACKED][WIRES];
        if (__builtin_expect(at.i % LEG == 0, 0)) wires.enter_leg(at, diagonals);
        wires.next(at, diagonals, keys);
        sum_subspaces(at, keys, sums);
        offer(at, rows, columns, sums);
    }
}
