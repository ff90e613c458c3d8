// The kernels that turn shortlists into a partial, with each pair's true distance from its two windows.
#include "shortlist.cuh"
#include "subspace.cuh"

// A tile and its result. `distance` and `neighbor` are shaped (row, subspace size, neighbour).
struct Measurement {
    Tile tile;
    double* distance;
    long long* neighbor;
};

RARE double true_distance(const Tile& tile, int a, int b) {
    const WindowKind x_kind = tile.rows.kinds[a], y_kind = tile.columns.kinds[b];
    const int window = tile.rules.window;
    if (x_kind == MISSING || y_kind == MISSING) return infinity();
    if (NORMALIZE && (x_kind == FLAT || y_kind == FLAT)) return x_kind == y_kind ? 0 : sqrt(double(window));
    const double *x = tile.rows.values + a, *y = tile.columns.values + b;
    const double x_offset = tile.rows.moments[a].offset, x_inverse = tile.rows.exact[a].inverse;
    const double y_offset = tile.columns.moments[b].offset, y_inverse = tile.columns.exact[b].inverse;
    double squares = 0;
    for (int t = 0; t < window * LANES; t += LANES) {
        const double apart = NORMALIZE
                                 ? (x[t] - x[0] - x_offset) * x_inverse - (y[t] - y[0] - y_offset) * y_inverse
                                 : x[t] - y[t];
        squares = fma(apart, apart, squares);
    }
    return sqrt(NORMALIZE ? window * squares : squares);
}

// `LANES` threads to each place in a shortlist. Of the sizes that share a partner, the smallest measures it.
KERNEL measure(ARGUMENT Measurement out) {
    const Tile& tile = out.tile;
    const int dimensions = tile.rules.dimensions, neighbors = tile.rules.neighbors,
              lane = threadIdx.x % LANES;
    const long long place = thread_number() / LANES;
    const int row = place % tile.rows.rows, size = place / tile.rows.rows % dimensions;
    const int n = place / tile.rows.rows / dimensions;
    if (n >= neighbors) return;
    const auto partner_at = [&](int k) {
        const int entry = tile.rows.entry(k % WIRES, row, k / WIRES);
        return partner_of(tile.by_row[n * of_rows(tile).entries + entry], tile.columns);
    };
    const int partner = partner_at(size);
    for (int k = size - 1; k >= 0; --k) {
        if (partner_at(k) == partner) return;
    }
    double sums[WIRES];
#pragma unroll
    for (int w = 0; w < WIRES; ++w) {  // Partner -1 lies in the margin, and so is at inf.
        sums[w] = true_distance(tile, tile.rows.entry(w, row, lane), tile.columns.entry(w, partner, lane));
    }
    const unsigned mask = WHOLE_WARP >> (32 - LANES) << (threadIdx.x % 32 - lane);
    rank(sums, tile.rules, lane, mask);
    accumulate(sums, lane, mask);
#pragma unroll
    for (int w = 0; w < WIRES; ++w) {
        const int k = lane * WIRES + w;
        if (k >= dimensions || partner_at(k) != partner) continue;
        const long long at = ((long long)row * dimensions + k) * neighbors + n;
        out.distance[at] = sums[w] / (k + 1);
        out.neighbor[at] = partner < 0 ? -1 : tile.columns.start + partner;
    }
}

// True distances can disagree with keys about near ties, so lists are nearly in order: an insertion sort.
KERNEL order_neighbors(ARGUMENT Measurement out) {
    const Rules& rules = out.tile.rules;
    if (thread_number() >= (long long)out.tile.rows.rows * rules.dimensions) return;
    double* distances = out.distance + thread_number() * rules.neighbors;
    long long* neighbors = out.neighbor + thread_number() * rules.neighbors;
    for (int n = 1; n < rules.neighbors; ++n) {
        const double distance = distances[n];
        const long long neighbor = neighbors[n];
        int at = n;
        for (; at > 0; --at) {
            if (distances[at - 1] < distance ||
                (distances[at - 1] == distance && neighbors[at - 1] <= neighbor))
                break;
            distances[at] = distances[at - 1];
            neighbors[at] = neighbors[at - 1];
        }
        distances[at] = distance;
        neighbors[at] = neighbor;
    }
}
