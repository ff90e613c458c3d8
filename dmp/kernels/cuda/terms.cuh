// How a walk of several dimensions reads its terms, and the thresholds that a pair must clear.
//
// A few dimensions are `STAGED` in shared memory, a leg at a time. Every read is then at a constant offset,
// which saves a 64-bit address for each. More would crowd other blocks off a multiprocessor, so they come
// through the L1 cache, where a neighbouring diagonal left them a step ago.
#include "shortlist.cuh"

// Where a thread is: its diagonal's pair of windows, and its share of their dimensions.
struct Cursor {
    const Tile& tile;
    int i, j, lane;

    INLINE int a(int wire) const { return tile.rows.entry(wire, i, lane); }
    INLINE int b(int wire) const { return tile.columns.entry(wire, j, lane); }
};

// For a pack of windows, the high half of each one's worst word. That lets a few more pairs through.
struct alignas(4 * PACKED) Thresholds {
    unsigned part[PACKED];
};

INLINE Thresholds threshold_at(const Word* word) {
    Thresholds threshold;
#pragma unroll
    for (int n = 0; n < PACKED; ++n) threshold.part[n] = __ldca(word + n * LANES) >> 32;
    return threshold;
}

INLINE Term<Pack> terms_at(const Block& block, int entry, int apart) {
    const Term<Real> low = block.terms[entry], high = block.terms[entry + apart * LANES];
    return {
        packed(low.first, high.first),
        packed(low.second, high.second),
        packed(low.inverse, high.inverse),
        packed(low.base, high.base),
    };
}

#if STAGED
// A leg's rows, and then the columns that they meet.
constexpr int COLUMNS = THREADS * PACKED + LEG, SLOTS = LEG + COLUMNS;
// What one load takes. The two pieces of a term in fp64 lie apart, or neighbouring threads would share banks.
struct alignas(16) Piece {
    Pack part[16 / sizeof(Pack)];
};
constexpr int PIECES = sizeof(Term<Pack>) / sizeof(Piece);
struct Stage {
    Piece terms[WIRES][PIECES][SLOTS];
    Thresholds thresholds[WIRES][SLOTS];
};
__shared__ Stage staged;

INLINE Pack& staged_part(int wire, unsigned slot, int n) {
    return staged.terms[wire][n * PIECES / 4][slot].part[n % (4 / PIECES)];
}
INLINE Term<Pack> staged_term(int wire, unsigned slot) {
    const Piece low = staged.terms[wire][0][slot], high = staged.terms[wire][PIECES - 1][slot];
    return {low.part[0], low.part[1], high.part[4 / PIECES - 2], high.part[4 / PIECES - 1]};
}

// Threads are `PACKED` columns apart, and must read neighbouring slots to keep to different banks.
INLINE unsigned slot_of(unsigned column) {
    return LEG + column % PACKED * (COLUMNS / PACKED) + column / PACKED;
}

INLINE void stage(const Block& block, const Shortlists& lists, int window, int apart, unsigned slot) {
#pragma unroll
    for (int w = 0; w < WIRES; ++w) {
        const int entry = block.entry(w, window, 0);
        const auto [first, second, inverse, base] = terms_at(block, entry, apart);
        staged_part(w, slot, 0) = first, staged_part(w, slot, 1) = second;
        staged_part(w, slot, 2) = inverse, staged_part(w, slot, 3) = base;
        staged.thresholds[w][slot] = lists.words ? threshold_at(lists.last() + entry) : Thresholds{};
    }
}

RARE void stage_leg(const Tile& tile, int i, int j) {
    __syncthreads();
#pragma unroll 1
    for (int n = threadIdx.x; n < COLUMNS; n += THREADS) {
        stage(tile.columns, of_columns(tile), j + n, PACKED - 1, slot_of(n));
    }
    // The last warp has the rows, since the first had more columns.
    const unsigned row = THREADS - 1 - threadIdx.x;
    if (row < LEG) stage(tile.rows, of_rows(tile), i + row, 0, row);
    __syncthreads();
}

struct TermReader {
    unsigned steps = 0;

    INLINE TermReader(const Cursor&) {}
    INLINE void step() { ++steps; }
    INLINE void enter_leg(const Cursor& at) {
        stage_leg(at.tile, at.i, at.j - threadIdx.x * PACKED);
        steps = 0;
    }

    INLINE unsigned column_slot() const { return slot_of(steps) + threadIdx.x; }
    INLINE Term<Pack> row(const Cursor&, int wire) const { return staged_term(wire, steps); }
    INLINE Term<Pack> column(const Cursor&, int wire) const { return staged_term(wire, column_slot()); }
    INLINE unsigned row_threshold(int wire) const { return staged.thresholds[wire][steps].part[0]; }
    INLINE Thresholds column_threshold(int wire) const { return staged.thresholds[wire][column_slot()]; }
};
#else
struct TermReader {
    // The worst words of one window, and how far apart its wires are.
    struct Worst {
        const Word* words;
        int stride;

        INLINE const Word* of(int wire) const { return words + (long long)wire * stride; }
    } rows, columns;

    // An AB-join reads its rows' thresholds twice, which is cheaper than a branch.
    INLINE TermReader(const Cursor& at)
        : rows{of_rows(at.tile).last() + at.a(0), at.tile.rows.places * LANES} {
        const Tile& tile = at.tile;
        columns = rows;
        if (tile.by_column) columns = {of_columns(tile).last() + at.b(0), tile.columns.places * LANES};
    }
    INLINE void step() { rows.words += LANES, columns.words += LANES; }
    INLINE void enter_leg(const Cursor&) {}

    INLINE Term<Pack> row(const Cursor& at, int wire) const { return terms_at(at.tile.rows, at.a(wire), 0); }
    INLINE Term<Pack> column(const Cursor& at, int wire) const {
        return terms_at(at.tile.columns, at.b(wire), PACKED - 1);
    }
    INLINE unsigned row_threshold(int wire) const { return __ldca(rows.of(wire)) >> 32; }
    INLINE Thresholds column_threshold(int wire) const { return threshold_at(columns.of(wire)); }
};
#endif
