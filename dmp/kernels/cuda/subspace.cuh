// The sort of a pair's distances across dimensions, and their sums over each size of subspace.
//
// A thread sorts its own wires by Batcher's odd-even network, in registers. Where `LANES` threads
// share a pair they then merge by a bitonic network, through shuffles. Rank r ends in lane r / WIRES.
// `mask` names the threads that make the call together.
#include "layout.cuh"

template <class T> INLINE void order(T& low, T& high) {
    const T least = lesser(low, high);
    high = greater(low, high);
    low = least;
}

// One layer of the network, and those after it. Comparators past the last wire would only meet inf.
template <int RUN = 1, int GAP = 1, class T> INLINE void sort_wires(T (&wires)[WIRES]) {
#pragma unroll
    for (int w = GAP % RUN; w + GAP < WIRES; ++w) {
        const bool is_low = (w - GAP % RUN) % (2 * GAP) < GAP;
        if (is_low && w / (2 * RUN) == (w + GAP) / (2 * RUN)) order(wires[w], wires[w + GAP]);
    }
    if constexpr (GAP > 1) {
        sort_wires<RUN, GAP / 2>(wires);
    } else if constexpr (2 * RUN < WIRES) {
        sort_wires<2 * RUN, 2 * RUN>(wires);
    }
}

// One layer of the merge of `SIZE` lanes, and those after it. A merge opens by meeting its other half
// reversed. The lane that is to keep the greater of two holds it negated, so that both lanes run one
// instruction.
template <int SIZE = 2, int GAP = 1, class T>
INLINE void merge_lanes(T (&wires)[WIRES], int lane, unsigned mask) {
    constexpr bool opens = 2 * GAP == SIZE;
    const bool negated = lane & GAP, was_negated = !opens && lane & 2 * GAP;
    T met[WIRES];
#pragma unroll
    for (int w = 0; w < WIRES; ++w) wires[w] = wires[w] * filled<T>(negated == was_negated ? 1 : -1);
#pragma unroll
    for (int w = 0; w < WIRES; ++w) {
        met[w] = __shfl_xor_sync(mask, wires[opens ? WIRES - 1 - w : w], opens ? SIZE - 1 : GAP);
    }
#pragma unroll
    for (int w = 0; w < WIRES; ++w) wires[w] = lesser(wires[w], -met[w]);
    if constexpr (GAP > 1) {
        merge_lanes<SIZE, GAP / 2>(wires, lane, mask);
    } else {
#pragma unroll
        for (int w = 0; w < WIRES; ++w) wires[w] = wires[w] * filled<T>(negated ? -1 : 1);
#pragma unroll
        for (int gap = WIRES / 2; gap; gap /= 2) {
#pragma unroll
            for (int w = 0; w < WIRES; ++w) {
                if (!(w & gap)) order(wires[w], wires[w | gap]);
            }
        }
        if constexpr (SIZE < LANES) merge_lanes<2 * SIZE, SIZE>(wires, lane, mask);
    }
}

// A value in local memory, so that it takes no register from the joins that have no use for it.
template <class T> struct LocalValue {
    volatile Word bits;

    INLINE void put(T value) {
        Word word = 0;
        memcpy(&word, &value, sizeof value);
        bits = word;
    }
    INLINE T get() const {
        const Word word = bits;
        T value;
        memcpy(&value, &word, sizeof value);
        return value;
    }
};

// Included dimensions sort as -inf, which keeps their places free. The worst come first by changing sign.
template <class T> INLINE void rank(T (&wires)[WIRES], const Rules& rules, int lane, unsigned mask) {
    const bool reordered = !SINGLE && rules.reordered;
    LocalValue<T> given[WIRES];
    if (__builtin_expect(reordered, 0)) {
#pragma unroll
        for (int w = 0; w < WIRES; ++w) {
            given[w].put(wires[w]);
            if (rules.worst_first && lane * WIRES + w < rules.dimensions) wires[w] = -wires[w];
            if (lane * WIRES + w < rules.included) wires[w] = filled<T>(-infinity());
        }
    }
    sort_wires(wires);
    if constexpr (LANES > 1) merge_lanes(wires, lane, mask);
    if (__builtin_expect(reordered, 0)) {
#pragma unroll
        for (int w = 0; w < WIRES; ++w) {
            if (rules.worst_first && lane * WIRES + w < rules.dimensions) wires[w] = -wires[w];
            if (lane * WIRES + w < rules.included) wires[w] = given[w].get();
        }
    }
}

template <class T> INLINE void accumulate(T (&sums)[WIRES], int lane, unsigned mask) {
    sums[0] = fabs(sums[0]);  // The sort can leave -0, whose bits would rank last.
#pragma unroll
    for (int w = 1; w < WIRES; ++w) sums[w] += sums[w - 1];
    if constexpr (LANES > 1) {
        T before = __shfl_up_sync(mask, sums[WIRES - 1], 1, LANES);
        if (lane == 0) before = 0;
#pragma unroll
        for (int gap = 1; gap < LANES - 1; gap *= 2) {
            const T earlier = __shfl_up_sync(mask, before, gap, LANES);
            if (lane >= gap) before += earlier;
        }
#pragma unroll
        for (int w = 0; w < WIRES; ++w) sums[w] += before;
    }
}
