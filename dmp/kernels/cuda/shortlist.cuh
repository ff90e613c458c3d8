// The best pairs found so far, kept so that no order of threads can change them.
//
// A pair's key depends on the job alone, and a *word* is that key above its partner's number. A
// shortlist ends as the lowest words of all pairs. Pruning may read a stale word, which is only ever
// too high, and so lets through every pair that belongs there.
#include "layout.cuh"

// Where the fp64 promise needs more than a float, a word keeps 32 bits of the key's fraction.
// That costs 2.4e-10 of the promised 1e-9.
#if EXACT_KEYS && (SINGLE || !NORMALIZE)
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

// A ceiling is a word whose partner lies past the block's end.
constexpr int NOBODY = (1 << PARTNER_BITS) - 1;

INLINE int partner_of(Word word, const Block& partners) {
    return word == EMPTY || int(word & NOBODY) >= partners.rows ? -1 : int(word & NOBODY);
}

// Z-normalised keys under this are 0, so that exact repeats tie, and a window that has one can close.
constexpr Key NEGLIGIBLE = EXACT_KEYS ? 0x1p-36 : 0x1p-22;
// They end at 2. Those that rounding takes far beyond stop here.
constexpr Key FARTHEST = 3;

INLINE Key clamped(Key key) { return key < NEGLIGIBLE ? 0 : lesser(key, FARTHEST); }

// Each place keeps the lower of two words and passes the higher on, so that no lock is needed.
// That takes each atomic's result. The last place needs none, so one neighbour never waits.
RARE void insert_in_order(Word* place, long long apart, int length, Word word) {
    __builtin_assume(__isGlobal(place));
    for (int n = 1; n < length; ++n, place += apart) {
        if (__ldca(place) < word) continue;
        const Word held = atomicMin(place, word);
        if (held == word || held == EMPTY) return;  // A pair may be offered twice.
        word = max(word, held);
    }
    atomicMin(place, word);
}

// One side's lists, shaped (neighbour, entry), and ascending.
struct Shortlists {
    Word* words;
    long long entries;
    int length;

    INLINE Word* last() const { return words + (length - 1) * entries; }

    INLINE void insert(int entry, Word word) const {
        Word* place = words + entry;
        if (length > 1) return insert_in_order(place, entries, length, word);
        // Not knowing this, the compiler would wait for the result, to learn which memory it was.
        __builtin_assume(__isGlobal(place));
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

// What a window's shortlist starts from. Twice the promise above a known key, a pair could not win a merge.
INLINE Word ceiling_of(const Tile& tile, int entry) {
    if (!(EXACT_KEYS && SINGLE) || tile.columns.rows > NOBODY) return EMPTY;
    double key = tile.ceiling;
    if (tile.carries) {
        const double known = key_of(__ldcg(tile.rows.known + entry));
        key = lesser(key, NORMALIZE ? known + 2 * PROMISE : fma(known, 1 + 2 * PROMISE, 0x1p-1000));
    }
    return min(word_of(Key(key), NOBODY), EMPTY);
}

KERNEL clear_shortlists(ARGUMENT Tile tile) {
    const Shortlists lists = of_rows(tile);
    if (thread_number() < lists.entries * lists.length)
        lists.words[thread_number()] = ceiling_of(tile, int(thread_number() % lists.entries));
}

KERNEL record_known(ARGUMENT Tile tile) {
    const int entry = MARGIN + int(thread_number());
    if (thread_number() >= tile.rows.rows) return;
    const Word last = of_rows(tile).last()[entry];
    if (partner_of(last, tile.columns) >= 0) atomicMin(tile.rows.known + entry, last);
}
