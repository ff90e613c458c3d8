// The arrays and structs on the device. layout.py mirrors those that kernels take.
//
// A thread holds `WIRES` dimensions, and `LANES` neighbouring threads share a pair of windows.
// Arrays are shaped (wire, place, lane), so that a warp reads one run of memory whatever the two are.
// Window i is at place `MARGIN + i`. The margins are missing windows, for walks that hang over an edge.
#include "precision.cuh"

// The neighbouring diagonals of one thread.
constexpr int DIAGONALS = PACKS * PACKED;

enum WindowKind : unsigned char { MISSING = 0, VARYING = 1, FLAT = 2 };

// `offset` is a window's mean less its first point, and `norm` the length of the centred window.
struct Moments {
    double offset, norm;
};

// What the step from a window to the next needs: df and dg, or for raw distance the points that leave and
// enter. `inverse` is 1 / norm, or 0 unless the window varies; for raw distance it is 1, or 0 if it is
// missing. `base` is the window's share of a key, and inf if it is missing.
template <class T> struct alignas(sizeof(T) == 2 ? 8 : 16) Term {
    T first, second, inverse, base;
};

// Of the windows that a thread meets in a leg: their joint weight, largest norm and largest inverse.
struct Leg {
    Wide weight, peak, inverse;
};

// A point less the one before it, and less its own window's mean. Both are small whatever the level.
struct Rise {
    float from_previous, from_mean;
};

// A point as the sum of two floats, so that two points' difference is good to a float's last digit.
struct Split {
    float high, low;
};

// A described block. `terms`, `legs`, `rises` and `splits` are scaled to suit the mode. In fp64, `terms` is
// `exact`. `known` has, for each window, the last word of the best shortlist that any tile has given it.
struct Block {
    double* values;
    Moments* moments;
    WindowKind* kinds;
    unsigned* kinds_by_chunk;
    Word* exponents;
    Term<double>* exact;
    double* weights;
    Term<Real>* terms;
    Leg* legs;
    Rise* rises;
    Split* splits;
    Word* known;
    long long start;
    int rows, places;

    INLINE int entries() const { return WIRES * places * LANES; }
    INLINE int entry(int wire, int window, int lane) const {
        return (wire * places + MARGIN + window) * LANES + lane;
    }
    // A power of two that brings one dimension's typical norm near 1.
    INLINE double scale(int entry) const {
        if (PRECISION == FP64) return 1;
        const Word tally = exponents[entry % LANES * WIRES + entry / LANES / places];
        return tally ? __longlong_as_double((2046 - unsigned(tally) / (tally >> 32)) << 52) : 1;
    }
};

// A join's rules. A subspace is `reordered` if it has `included` dimensions, or takes the worst first.
struct Rules {
    int window, dimensions, neighbors, included, worst_first, reordered, flat_is_missing;
    Summation summation;
};

// The diagonals from `diagonal` on, followed down rows [top, stop) by one thread block. `top` starts a leg.
struct Walk {
    int top, stop, diagonal;
};

// Two blocks. Pairs count where lowest <= column - row <= highest. `by_column` is null in an AB-join.
// Errors are in units of one step's rounding: a direct sum errs by `fresh`, and a key may by `budget`.
// No key above `ceiling` is wanted, nor any above what is known if the tile `carries` that from others.
// While it is `seeding`, a launch may leave pairs out.
struct Tile {
    Block rows, columns;
    Word *by_row, *by_column;
    const Walk* walks;
    double fresh, budget, ceiling;
    int lowest, highest, carries, seeding;
    Rules rules;
};
