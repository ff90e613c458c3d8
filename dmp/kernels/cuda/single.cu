// The walk of one dimension, for z-normalised distance.
//
//     cov[i+1, j+1] = cov[i, j] + df[i]·dg[j] + dg[i]·df[j]
//
// A thread follows `SPAN` neighbouring diagonals, so a step reads one new row and one new column
// from shared memory, and finds its other columns in registers. There is no argmin in the loop.
// A pair is *open* if it could beat the best so far of its row or of its column, which is one
// multiply-add and a sign bit for each. Only open pairs get a key and an atomic.
#include "measure.cuh"
#include "recurrence.cuh"
#include "shortlist.cuh"
#include "windows.cuh"

// Keys under this are 0, so that exact repeats tie, and a window that has one can close.
constexpr Key NEGLIGIBLE = PRECISION == FP64 ? 0x1p-36 : 0x1p-22;
// More than a word cuts from a key, and than the sign test can differ from the key by rounding.
constexpr Key SLACK = PRECISION == FP64 ? 0x1p-30 : 0x1p-19;
// True keys end at 2. Those that rounding takes far beyond stop here.
constexpr Key FARTHEST = 3;

// A pair is open for a window if `covariance * the partner's factor + its own bar` is negative.
// `factor` is -1 / norm, and 0 for a window that takes no part. Nothing is NaN, whose sign is unreliable.
struct alignas(16) Staged {
    Pack first, second, factor, bar;
};

// Neighbouring threads read from neighbouring groups, which the padding puts in different banks.
struct Group {
    Staged columns[SPAN];
    char padding[16];
};

constexpr int GROUPS = THREADS + STAGE / SPAN;
__shared__ Staged staged_rows[STAGE];
__shared__ Group staged_groups[GROUPS];

INLINE Staged& staged_column(unsigned n) { return staged_groups[n / SPAN].columns[n % SPAN]; }

INLINE Key tidied(Key key) { return key < NEGLIGIBLE ? 0 : lesser(key, FARTHEST); }

// The bar of a window, against partners from `first_partner` on.
INLINE Real bar_of(const Shortlists& lists, int entry, Wide inverse, int first_partner) {
    const Word best = lists.words ? __ldcg(lists.last() + entry) : 0;
    if (inverse == 0 || best <= word_of(0, max(first_partner, 0))) return rounded_down(infinity());
    return rounded_down(key_of(best) < FARTHEST ? (1 - SLACK - key_of(best)) / inverse : -infinity());
}

// A pack of two windows, `apart` places from each other.
INLINE Staged staged(const Block& block, const Shortlists& lists, int window, int apart, int first_partner) {
    const int entry = block.entry(0, window, 0);
    const Term<Real> low = block.terms[entry], high = block.terms[entry + apart];
    const Real low_bar = bar_of(lists, entry, widened(low.inverse), first_partner);
    const Real high_bar = apart ? bar_of(lists, entry + apart, widened(high.inverse), first_partner) : low_bar;
    return {
        packed(low.first, high.first),
        packed(low.second, high.second),
        -packed(low.inverse, high.inverse),
        packed(low_bar, high_bar),
    };
}

INLINE void stage(const Tile& tile, int i, int j) {
    __syncthreads();
    for (int n = threadIdx.x; n < STAGE; n += THREADS) staged_rows[n] = staged(tile.rows, of_rows(tile), i + n, 0, j);
    for (int n = threadIdx.x; n < GROUPS * SPAN; n += THREADS) {
        staged_column(n) = staged(tile.columns, of_columns(tile), j + n, SPAN - PACKS, i);
    }
    __syncthreads();
}

INLINE unsigned signs(Pack covariance, const Staged& own, const Staged& partner) {
    return high_bits(fused(covariance, partner.factor, own.bar));
}

// Offer pack `p` of this thread at a step of the stage whose corner is (i, j).
RARE void settle(const Tile& tile, int i, int j, int step, int p, Pack covariance) {
    const int place = threadIdx.x * SPAN + step + p;
    const Staged row = staged_rows[step], column = staged_column(place);
#pragma unroll
    for (int n = 0; n < PACKED; ++n) {
        const int own = i + step, partner = j + place + n * PACKS;
        const Wide gain = part(row.factor, n) * part(column.factor, n);
        if (gain == 0 || partner - own > tile.highest) continue;
        const Key key = tidied(fused(-part(covariance, n), gain, Wide(1)));
        const unsigned sign = 1u << (32 * (n + 1) / PACKED - 1);
        if (signs(covariance, row, column) & sign) of_rows(tile).insert(MARGIN + own, word_of(key, partner));
        if (signs(covariance, column, row) & sign) of_columns(tile).insert(MARGIN + partner, word_of(key, own));
    }
}

// The hot loop.
INLINE void run_leg(const Tile& tile, int i, int j, int first_step, Run& run) {
    const Group* group = staged_groups + threadIdx.x + first_step / SPAN;
    Staged columns[PACKS];
#pragma unroll
    for (int p = 0; p < PACKS - 1; ++p) columns[p] = group->columns[p];
#pragma unroll 1
    for (int step = first_step; step < first_step + LEG; step += SPAN, ++group) {
#pragma unroll
        for (int s = 0; s < SPAN; ++s) {
            const int newest = s + PACKS - 1;
            columns[newest % PACKS] = group[newest / SPAN].columns[newest % SPAN];
            const Staged row = staged_rows[step + s];
            unsigned open[PACKS], any_open = 0;
#pragma unroll
            for (int p = 0; p < PACKS; ++p) {
                const Staged& column = columns[(s + p) % PACKS];
                any_open |= open[p] = signs(run.value[p], row, column) | signs(run.value[p], column, row);
            }
            if (__builtin_expect((any_open & SIGNS) != 0, 0)) {
#pragma unroll
                for (int p = 0; p < PACKS; ++p) {
                    if (open[p] & SIGNS) settle(tile, i, j, step + s, p, run.value[p]);
                }
            }
#pragma unroll
            for (int p = 0; p < PACKS; ++p) run.value[p] = advanced(run.value[p], row, columns[(s + p) % PACKS]);
        }
    }
}

RARE void check_leg(const Tile& tile, int i, int j, Checked* diagonals) {
    for (int n = 0; n < SPAN; ++n) {
        Checked diagonal = diagonals[n];
        for (int a = MARGIN + i, b = MARGIN + j + n; a < MARGIN + i + LEG; ++a, ++b) {
            const Key key = tidied(Key(diagonal.next(tile, a, b)));
            if (tile.rows.kinds[a] != VARYING || tile.columns.kinds[b] != VARYING || b - a > tile.highest) continue;
            of_rows(tile).offer(a, word_of(key, b - MARGIN));
            of_columns(tile).offer(b, word_of(key, a - MARGIN));
        }
        diagonals[n] = diagonal;
    }
}

KERNEL walk(ARGUMENT Tile tile) {
    const auto [top, stop, diagonal] = tile.walks[blockIdx.x];
    Run run;
    for (int i = top; i < stop; i += STAGE) {
        stage(tile, i, i + diagonal);
        for (int step = 0; step < min(STAGE, stop - i); step += LEG) {
            const int a = MARGIN + i + step, b = a + diagonal + threadIdx.x * SPAN;
            if (run.enter_leg(tile, a, b)) {
                run_leg(tile, i, i + diagonal, step, run);
            } else {
                Checked diagonals[SPAN];
                run.hand_over(tile, a, b, diagonals);
                check_leg(tile, a - MARGIN, b - MARGIN, diagonals);
                run.take_back(tile, a, b, diagonals);
            }
        }
    }
}

INLINE void offer_first_of_kind(const Tile& tile, int row, Kind kind, Key key) {
    const int last = min(row + tile.highest, tile.columns.rows - 1);
    for (int j = max(row + tile.lowest, 0), wanted = tile.rules.neighbors; j <= last && wanted; ++j) {
        if (!(tile.columns.kinds_by_chunk[j / CHUNK] & kind)) {
            j |= CHUNK - 1;
        } else if (tile.columns.kinds[MARGIN + j] == kind) {
            of_rows(tile).offer(MARGIN + row, word_of(key, j));
            --wanted;
        }
    }
}

// The walk leaves out pairs with a flat window. Their keys are known, so each row takes the first in its reach.
KERNEL pair_flats(ARGUMENT Tile tile) {
    const int row = int(thread_number());
    const Kind kind = row < tile.rows.rows ? tile.rows.kinds[MARGIN + row] : MISSING;
    if (kind != MISSING) offer_first_of_kind(tile, row, FLAT, kind == FLAT ? 0 : 0.5);
    if (kind == FLAT) offer_first_of_kind(tile, row, VARYING, 0.5);
}
