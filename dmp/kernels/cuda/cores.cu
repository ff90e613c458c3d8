// The bound on cores, for a tile of one normalised dimension whose windows share a ceiling.
//
// kernels/cpu/cores.py has the reasoning. With one ceiling, two cores can lie in a wanted pair only if their
// features are within both cores' radii. The host takes the matrix product of the rows' features with the
// columns', in which the last two make each entry at least minus half the squared distance.
#include "moments.cuh"
#include "settle.cuh"

constexpr int COSINES = DEPTH - 2;

// A core at every `stride`-th point of a block. Each lies in `hop` windows, of which it is the last's start.
// `cosines` is shaped (point, DEPTH), and `features` (core, DEPTH). `reach` is minus half a squared radius.
struct Cores {
    Block block;
    const float* cosines;
    float *features, *reach;
    double sine, error;
    int count, stride, hop, window, is_columns;
};

// Rows [top, top + height) of the product, from column `left` on. Near pairs are counted in `near`, if any.
struct Panel {
    Tile tile;
    Cores rows, columns;
    const float* products;
    Word* near;
    int top, left, height, width;
};

// The squared radius of a core whose largest window has `largest` for its norm.
INLINE float radius_of(const Cores& cores, double norm, double largest) {
    if (norm < FLAT_NORM) return 16;
    const double sine = cores.sine * (largest / norm) * (largest / norm);
    const double chord = sqrt(2 * sine / (1 + sqrt(greater(1 - sine, 0.0)))) + 2 * cores.error;
    return sine < 1 ? float(chord * chord) : 16;
}

KERNEL describe_cores(ARGUMENT Cores cores) {
    if (thread_number() >= cores.count) return;
    const int core = int(thread_number()), start = core * cores.stride, length = cores.window - cores.hop + 1;
    double largest = 0;
    for (int n = max(start - cores.hop + 1, 0); n <= min(start, cores.block.rows - 1); ++n) {
        if (cores.block.kinds[MARGIN + n] == VARYING)
            largest = greater(largest, cores.block.moments[MARGIN + n].norm);
    }
    const double* points = cores.block.values + MARGIN + start;
    const Moments moments = moments_of(points, length);
    const double inverse = moments.norm < FLAT_NORM ? 0 : 1 / moments.norm;
    float sums[COSINES] = {}, squares = 0;
    for (int t = 0; t < length; ++t) {
        const float point = float((points[t] - points[0] - moments.offset) * inverse);
#pragma unroll
        for (int k = 0; k < COSINES; ++k) sums[k] = fmaf(point, cores.cosines[t * DEPTH + k], sums[k]);
    }
    float* features = cores.features + (long long)core * DEPTH;
#pragma unroll
    for (int k = 0; k < COSINES; ++k) features[k] = sums[k], squares = fmaf(sums[k], sums[k], squares);
    // A little under half, by more than this sum and the product can round.
    features[COSINES + cores.is_columns] = squares * (0.5f - DEPTH * 0x1p-22f);
    features[COSINES + !cores.is_columns] = -1;
    cores.reach[core] = largest > 0 ? radius_of(cores, moments.norm, largest) * -0.50001f : infinity();
}

// All the pairs of windows that two cores lie in.
RARE void settle_cores(const Tile& tile, int i, int j, int hop) {
    const int back = min(hop - 1, min(i, j)), stop = min(1, min(tile.rows.rows - i, tile.columns.rows - j));
    Covariance covariance = shared_direct_sum(tile, MARGIN + i - back, MARGIN + j - back);
    for (int t = -back; t < stop; t += LEG)
        covariance = offer_leg(tile, MARGIN + i + t, MARGIN + j + t, covariance);
}

// A thread for each column of the panel, and each `ROWS_PER_THREAD` of its rows.
KERNEL search_panel(ARGUMENT Panel panel) {
    const int padded = (panel.width + 31) / 32 * 32, column = int(thread_number() % padded);
    const int first = int(thread_number() / padded) * ROWS_PER_THREAD;
    const int j = (panel.left + column) * panel.columns.stride;
    const float reach = column < panel.width ? panel.columns.reach[panel.left + column] : infinity();
    for (int row = first; row < min(first + ROWS_PER_THREAD, panel.height); ++row) {
        const int i = (panel.top + row) * panel.rows.stride;
        const float product = panel.products[(long long)row * panel.width + min(column, panel.width - 1)];
        const bool counts = panel.tile.lowest <= j - i && j - i <= panel.tile.highest;
        const bool is_near = counts && product >= fmaxf(reach, panel.rows.reach[panel.top + row]);
        if (panel.near && is_near) atomicAdd(panel.near, Word(1));
        for (unsigned lanes = __ballot_sync(WHOLE_WARP, is_near && !panel.near); lanes; lanes &= lanes - 1) {
            const int partner = j + (__ffs(lanes) - 1 - own_lane()) * panel.columns.stride;
            settle_cores(panel.tile, i, partner, panel.rows.hop);
        }
    }
}
