// The best pairs found so far, kept so that no order of threads can change them.
//
// A pair's key depends on the job alone, and a *word* is that key above its partner's number. A
// shortlist ends as the lowest words of all pairs. Pruning may read a stale word, which is only ever
// too high, and so lets through every pair that belongs there.
#include "layout.cuh"

// Where the fp64 promise needs more than a float, a word keeps 32 bits of the key's fraction.
// That costs 2.4e-10 of the promised 1e-9.
#if PRECISION == FP64 && (SINGLE || !NORMALIZE)
using Key = double;
INLINE Word word_of(Key key, int partner) {
    return Word(__double_as_longlong(key)) << 1 >> PARTNER_BITS << PARTNER_BITS | unsigned(partner);
}
INLINE Key key_of(Word word) { return __longlong_as_double(word >> 1); }
// Above the word of every finite key, and below that of inf.
constexpr Word EMPTY = 0xffdfffffffffffffull;
#else
using Key = float;
INLINE Word word_of(Key key, int partner) { return Word(high_bits(key)) << 32 | unsigned(partner); }
INLINE Key key_of(Word word) { return __uint_as_float(unsigned(word >> 32)); }
constexpr Word EMPTY = 0x7f7fffffffffffffull;
#endif

INLINE int partner_of(Word word) { return word == EMPTY ? -1 : int(word & ((1 << PARTNER_BITS) - 1)); }

// One side's lists, shaped (neighbour, entry), and ascending.
struct Shortlists {
    Word* words;
    long long entries;
    int length;

    INLINE Word* last() const { return words + (length - 1) * entries; }

    // Each place keeps the lower of two words and passes the higher on, so that no lock is needed.
    INLINE void insert(int entry, Word word) const {
        Word* place = words + entry;
        for (int n = 1; n < length; ++n, place += entries) {
            if (__ldca(place) < word) continue;
            word = max(word, atomicMin(place, word));
            if (word == EMPTY) return;
        }
        atomicMin(place, word);
    }

    INLINE void offer(int entry, Word word) const {
        if (words && word < __ldca(last() + entry)) insert(entry, word);
    }
};

INLINE Shortlists of_rows(const Tile& tile) {
    return {tile.by_row, tile.rows.entries(), tile.rules.neighbors};
}
INLINE Shortlists of_columns(const Tile& tile) {
    return {tile.by_column, tile.columns.entries(), tile.rules.neighbors};
}

KERNEL clear_shortlists(ARGUMENT Tile tile) {
    const Shortlists lists = of_rows(tile);
    if (thread_number() < lists.entries * lists.length) lists.words[thread_number()] = EMPTY;
}
