// Pairs with a flat window, in one dimension. Their keys are known, so the walk leaves them out.
#include "shortlist.cuh"

INLINE void offer_first_of_kind(const Tile& tile, int row, WindowKind kind, Key key) {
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

// Such pairs tie, so each row takes the first in its reach.
KERNEL pair_flats(ARGUMENT Tile tile) {
    const int row = int(thread_number());
    const WindowKind kind = row < tile.rows.rows ? tile.rows.kinds[MARGIN + row] : MISSING;
    if (kind != MISSING) offer_first_of_kind(tile, row, FLAT, kind == FLAT ? 0 : FLAT_KEY);
    if (kind == FLAT) offer_first_of_kind(tile, row, VARYING, FLAT_KEY);
}
