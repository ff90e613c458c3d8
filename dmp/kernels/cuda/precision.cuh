// The number types of each mode, and one spelling for their arithmetic.
//
// `Real` is what the main loop carries, and a `Pack` holds `PACKED` of them for one instruction.
// `Wide` is for all around it: first dot products, error bounds and thresholds.
#include "kernel.cuh"

#define FP64 0
#define FP32 1
#define FP16 2
// Whether keys keep the fp64 promise. A `SCREENED` variant's main loop is in fp32, and only rules pairs out.
#define EXACT_KEYS (PRECISION == FP64 || SCREENED)

INLINE float infinity() { return __uint_as_float(0x7f800000u); }

// The compiler is told to fuse nothing itself, so that a window and its copy round alike.
INLINE double fused(double a, double b, double c) { return fma(a, b, c); }
INLINE float fused(float a, float b, float c) { return fmaf(a, b, c); }
INLINE double lesser(double a, double b) { return a < b ? a : b; }
INLINE float lesser(float a, float b) { return fminf(a, b); }
INLINE double greater(double a, double b) { return a < b ? b : a; }
INLINE float greater(float a, float b) { return fmaxf(a, b); }
INLINE double part(double pack, int) { return pack; }
INLINE float part(float pack, int) { return pack; }
INLINE unsigned high_bits(double x) { return __double2hiint(x); }
INLINE unsigned high_bits(float x) { return __float_as_uint(x); }
template <class T> INLINE T filled(float x) { return x; }

#if PRECISION == FP64
using Wide = double;
#else
using Wide = float;
#endif

#if PRECISION == FP16
#include <cuda_fp16.h>

using Real = __half;
using Pack = __half2;
constexpr int PACKED = 2;
// Scaled norms that the main loop accepts. Above, a step could overflow; below, covariances are subnormal.
constexpr double MAX_NORM = 64, MIN_NORM = 1.0 / 32;

INLINE Pack fused(Pack a, Pack b, Pack c) { return __hfma2(a, b, c); }
INLINE Pack lesser(Pack a, Pack b) { return __hmin2(a, b); }
INLINE Pack greater(Pack a, Pack b) { return __hmax2(a, b); }
INLINE float part(Pack pack, int n) { return n ? __high2float(pack) : __low2float(pack); }
INLINE unsigned high_bits(Pack x) {
    unsigned bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}
template <> INLINE Pack filled<Pack>(float x) { return __float2half2_rn(x); }
INLINE Pack packed(Real low, Real high) { return __halves2half2(low, high); }
INLINE Pack packed(Wide low, Wide high) { return __floats2half2_rn(low, high); }
INLINE Real rounded(double x) { return __float2half_rn(float(x)); }
INLINE Real rounded_down(Wide x) { return __float2half_rd(x); }
INLINE Wide widened(Real x) { return __half2float(x); }
#else
using Real = Wide;
using Pack = Wide;
constexpr int PACKED = 1;
// In fp32, a product of two norms and an error budget stays normal. fp64 is never scaled.
[[maybe_unused]] constexpr double MAX_NORM = 0x1p40, MIN_NORM = 0x1p-40;

INLINE Pack packed(Real low, Real) { return low; }
INLINE Real rounded(double x) { return Real(x); }
INLINE Real rounded_down(Wide x) { return x; }
INLINE Wide widened(Real x) { return x; }
#endif

// How a first dot product is summed. The half modes differ in this and in nothing else.
enum Summation : int { IN_PACKS, IN_WIDE, COMPENSATED };

// A pack of dot products that share one factor.
template <Summation SUMMATION> struct Dot {
    Wide sum[PACKED] = {}, lost[PACKED] = {};

    INLINE void add(Wide shared, const Wide (&own)[PACKED]) {
#pragma unroll
        for (int n = 0; n < PACKED; ++n) {
            if (SUMMATION == COMPENSATED) {  // Kahan's sum
                const Wide term = fused(shared, own[n], lost[n]), before = sum[n];
                sum[n] += term;
                lost[n] = term - (sum[n] - before);
            } else {
                sum[n] = fused(shared, own[n], sum[n]);
            }
        }
    }
    INLINE Pack total() const { return packed(sum[0], sum[PACKED - 1]); }
};

template <> struct Dot<IN_PACKS> {
    Pack sum = filled<Pack>(0);

    INLINE void add(Wide shared, const Wide (&own)[PACKED]) {
        sum = fused(packed(shared, shared), packed(own[0], own[PACKED - 1]), sum);
    }
    INLINE Pack total() const { return sum; }
};
