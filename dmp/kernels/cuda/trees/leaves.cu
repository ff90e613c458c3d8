// All pairs of many leaves: a matrix product whose results leave the registers only if they pass a bar.
//
// A thread holds one point's features, and its leaf's partners pass through shared memory. It alone writes
// that point's list, so there is no atomic and no order of threads to depend on. For that, a self-join scores
// each pair twice.
#include "kernel.cuh"

struct alignas(16) Features {
    float values[FEATURES];
};

// For one thread block: the points [first, stop) ask, and [first_partner, stop_partner) answer.
struct Share {
    int first, stop, first_partner, stop_partner;
};

// `scores` and `mates` are shaped (point, rank), best first. `exclusion` is -1 in an AB-join.
struct Leaves {
    const Share* shares;
    const Features* features;
    const long long* rows;
    const float* bars;
    float* scores;
    long long* mates;
    long long exclusion;
    int count;
};

__shared__ Features staged[THREADS];

INLINE float score_of(const Features& own, const Features& other) {
    float sums[4] = {};  // Four in flight hide the latency of each.
#pragma unroll
    for (int f = 0; f < FEATURES; ++f) sums[f % 4] = fmaf(own.values[f], other.values[f], sums[f % 4]);
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// In place of the worst, and behind its equals. Returns the new bar.
INLINE float insert(float* scores, long long* mates, int count, float score, long long mate) {
    int rank = count - 1;
#pragma unroll 1
    for (; rank && scores[rank - 1] < score; --rank) {
        scores[rank] = scores[rank - 1];
        mates[rank] = mates[rank - 1];
    }
    scores[rank] = score;
    mates[rank] = mate;
    return scores[count - 1];
}

KERNEL find_mates(ARGUMENT Leaves leaves) {
    const Share share = leaves.shares[blockIdx.x];
    const bool asks = share.first + int(threadIdx.x) < share.stop;
    const long long point = share.first + (asks ? threadIdx.x : 0), row = leaves.rows[point];
    const Features own = leaves.features[point];
    float* const scores = leaves.scores + point * leaves.count;
    long long* const mates = leaves.mates + point * leaves.count;
    float bar = leaves.bars[point];
    for (int rank = 0; asks && rank < leaves.count; ++rank) scores[rank] = bar, mates[rank] = -1;
    for (int first = share.first_partner; first < share.stop_partner; first += THREADS) {
        const int partners = min(share.stop_partner - first, THREADS);
        __syncthreads();
        for (int n = threadIdx.x; n < partners * FEATURES; n += THREADS) {
            const int partner = n / FEATURES, f = n % FEATURES;
            staged[partner].values[f] = leaves.features[first + partner].values[f];
        }
        __syncthreads();
        for (int partner = 0; asks && partner < partners; ++partner) {
            const float score = score_of(own, staged[partner]);
            if (!(score > bar)) continue;
            const long long mate = leaves.rows[first + partner];
            if (max(mate - row, row - mate) > leaves.exclusion)
                bar = insert(scores, mates, leaves.count, score, mate);
        }
    }
}
