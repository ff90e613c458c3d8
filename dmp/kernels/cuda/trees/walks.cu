// Walks: proposed pairs, extended exactly along their diagonals and those beside them.
//
// The rows are cut into strips, and a block of one warp owns one: its threads are a band of diagonals, and
// it takes the strip's seeds in turn. So a walk adapts to those before it, as on a CPU, and yet there is no
// atomic and no order of blocks to depend on. A walk that would leave its strip, or that gains at an edge
// of its band, leaves a seed for the next pass.
#include "trees/diagonal.cuh"

// A pair to walk from. `direction` is 1 or -1 if it goes on from another strip, and 0 for both.
struct Seed {
    long long column;
    int row, direction;
};

// The argument of a launch. `keys` and `partners` are shaped (row, neighbour), and ascend.
// Block b takes the seeds from `starts[b]` to `starts[b + 1]`. Each has three places in `next_seeds`, for up,
// aside and down, where a row of -1 is none. If the partner series is not on the device, each seed has
// `length` of its `points`, from its `origins`, and their windows in `valid`.
struct Walks {
    WalkRows rows;
    double* keys;
    long long* partners;
    const Seed* seeds;
    const int* starts;
    const double* points;
    const bool* valid;
    const long long* origins;
    Seed* next_seeds;
    int* steps;
    long long length, exclusion;
    int neighbors, strip, reach, known;
};

INLINE double worst(const Walks& walks, int row) { return walks.keys[(row + 1) * walks.neighbors - 1]; }

INLINE bool holds(const Walks& walks, int row, long long column, int within) {
    bool found = false;
    for (int place = row * walks.neighbors; place < (row + 1) * walks.neighbors; ++place) {
        const long long partner = walks.partners[place];
        found |= partner >= 0 && max(partner - column, column - partner) <= within;
    }
    return found;
}

INLINE void insert(const Walks& walks, int row, double key, long long column) {
    int place = (row + 1) * walks.neighbors - 1;
    for (; place > row * walks.neighbors && walks.keys[place - 1] > key; --place) {
        walks.keys[place] = walks.keys[place - 1];
        walks.partners[place] = walks.partners[place - 1];
    }
    walks.keys[place] = key;
    walks.partners[place] = column;
}

// Offer a row the band's keys, the best first. Returns the lane of the best that it took, or -1.
INLINE int offer(const Walks& walks, const SlidingPair& pair, double key) {
    const long long lag = pair.column - pair.row - walks.rows.first;
    const auto gains = [&] { return key < worst(walks, pair.row) - KEY_ERROR; };
    bool open = gains() && max(lag, -lag) > walks.exclusion && !holds(walks, pair.row, pair.column, 0);
    int taken = -1;
    while (__any_sync(WHOLE_WARP, open)) {
        // Keys are never negative, so their bits are in order. The last few make way for the lane.
        Word best = open ? Word(__double_as_longlong(key)) / THREADS * THREADS + threadIdx.x : ~Word(0);
        for (int flip = 1; flip < THREADS; flip *= 2)
            best = min(best, __shfl_xor_sync(WHOLE_WARP, best, flip));
        const bool wins = best % THREADS == threadIdx.x;
        __syncthreads();
        if (wins) insert(walks, pair.row, key, pair.column);
        __syncthreads();
        open = open && !wins && gains();
        if (taken < 0) taken = best % THREADS;
    }
    return taken;
}

// In one direction from a seed, until `reach` rows past its last gain. Returns the steps taken.
INLINE int follow(
    const Walks& walks, const PartnerRange& range, SlidingPair pair, int direction, bool is_new,
    Seed* next_seeds
) {
    const int start = pair.row, top = start / walks.strip * walks.strip;
    const int last = direction < 0 ? top : min(top + walks.strip, walks.rows.count) - 1;
    // The first thread has the band's lowest column.
    const auto leave = [&](int place, int rows, int columns, int direction) {
        if (threadIdx.x == 0)
            next_seeds[place] = {pair.column + THREADS / 2 + columns, pair.row + rows, direction};
    };
    bool has_gained = is_new;
    for (int goal = start + direction * walks.reach;; pair.step(walks.rows, range, direction)) {
        const double before = worst(walks, pair.row);
        const double threshold = pair.row == goal ? before * CONTENTION : before;
        const double key = pair.key(walks.rows, range, threshold);
        const int lane = offer(walks, pair, key);
        // To fill an empty place is no sign of a good diagonal.
        if (lane >= 0 && before < UNFILLED) {
            goal = pair.row + direction * walks.reach, has_gained = true;
            // The next band shares this diagonal, which has no gain left to send it back.
            if (lane == 0 || lane == THREADS - 1) leave(1, 0, lane ? THREADS - 1 : 1 - THREADS, 0);
        }
        if (pair.row == goal) {
            if (threshold >= 1 || !__any_sync(WHOLE_WARP, key < threshold)) break;
            goal += direction * LEG;
        }
        if (pair.row == last) {
            if (has_gained && last + direction >= 0 && last + direction < walks.rows.count)
                leave(1 + direction, direction, direction, direction);
            break;
        }
    }
    return (pair.row - start) * direction + 1;
}

KERNEL walk(ARGUMENT Walks walks) {
    for (int n = walks.starts[blockIdx.x]; n < walks.starts[blockIdx.x + 1]; ++n) {
        const Seed seed = walks.seeds[n];
        Seed* const next_seeds = walks.next_seeds + 3 * n;
        for (int place = 0; threadIdx.x == 0 && place < 3; ++place) next_seeds[place] = {0, -1, 0};
        int steps = 0;
        if (!holds(walks, seed.row, seed.column, walks.known)) {
            const long long origin = walks.origins ? walks.origins[n] : 0;
            const long long own = walks.origins ? n : 0, windows = walks.length - walks.rows.window + 1;
            const PartnerRange range = {
                walks.points + own * walks.length, walks.valid + own * windows, origin, origin + walks.length
            };
            SlidingPair pair = {seed.column - THREADS / 2 + threadIdx.x, seed.row};
            pair.sum_afresh(walks.rows, range);
#pragma unroll 1
            for (int direction = 1; direction >= -1; direction -= 2) {
                if (direction != -seed.direction)
                    steps += follow(walks, range, pair, direction, !seed.direction, next_seeds);
            }
        }
        if (threadIdx.x == 0) walks.steps[n] = steps;
    }
}
