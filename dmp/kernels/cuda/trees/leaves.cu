// All pairs of many leaves: a matrix product whose results leave the registers only above a threshold.
//
// A thread holds one landmark's features, and its leaf's partners pass through shared memory. It alone writes
// that landmark's list, so there is no atomic and no order of threads to depend on. For that, a self-join
// scores each pair twice.
#include "kernel.cuh"

struct alignas(16) Features {
    float values[FEATURES];
};

// The work of one thread block: the landmarks [first, stop) against [first_partner, stop_partner).
struct LeafTask {
    int first, stop, first_partner, stop_partner;
};

// A launch. `scores` and `found` are shaped (landmark, rank), best first. `exclusion` is -1 in an AB-join.
struct Leaves {
    const LeafTask* tasks;
    const Features* features;
    const long long* rows;
    const float* thresholds;
    float* scores;
    long long* found;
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

// In place of the worst, and behind its equals. Returns the new threshold.
INLINE float insert(float* scores, long long* found, int count, float score, long long candidate) {
    int rank = count - 1;
#pragma unroll 1
    for (; rank && scores[rank - 1] < score; --rank) {
        scores[rank] = scores[rank - 1];
        found[rank] = found[rank - 1];
    }
    scores[rank] = score;
    found[rank] = candidate;
    return scores[count - 1];
}

KERNEL search_leaves(ARGUMENT Leaves leaves) {
    const LeafTask task = leaves.tasks[blockIdx.x];
    const bool is_query = task.first + int(threadIdx.x) < task.stop;
    const long long mark = task.first + (is_query ? threadIdx.x : 0), row = leaves.rows[mark];
    const Features own = leaves.features[mark];
    float* const scores = leaves.scores + mark * leaves.count;
    long long* const found = leaves.found + mark * leaves.count;
    float threshold = leaves.thresholds[mark];
    for (int rank = 0; is_query && rank < leaves.count; ++rank) scores[rank] = threshold, found[rank] = -1;
    for (int first = task.first_partner; first < task.stop_partner; first += THREADS) {
        const int partners = min(task.stop_partner - first, THREADS);
        __syncthreads();
        for (int n = threadIdx.x; n < partners * FEATURES; n += THREADS) {
            const int partner = n / FEATURES, f = n % FEATURES;
            staged[partner].values[f] = leaves.features[first + partner].values[f];
        }
        __syncthreads();
        for (int partner = 0; is_query && partner < partners; ++partner) {
            const float score = score_of(own, staged[partner]);
            if (!(score > threshold)) continue;
            const long long candidate = leaves.rows[first + partner];
            if (max(candidate - row, row - candidate) > leaves.exclusion)
                threshold = insert(scores, found, leaves.count, score, candidate);
        }
    }
}
