// IEEE half precision, rounded once for each operation.

struct __half {
    unsigned short bits;
};
struct alignas(4) __half2 {
    __half x, y;
};

inline float __half2float(__half x) {
    return __builtin_ia32_vcvtph2ps((__attribute__((vector_size(16))) short){short(x.bits)})[0];
}
template <int ROUNDING> __half half_of(float x) {
    return {
        (unsigned short)__builtin_ia32_vcvtps2ph((__attribute__((vector_size(16))) float){x}, ROUNDING)[0]
    };
}
inline __half __float2half_rn(float x) { return half_of<0>(x); }
inline __half __float2half_rd(float x) { return half_of<1>(x); }

inline float __low2float(__half2 a) { return __half2float(a.x); }
inline float __high2float(__half2 a) { return __half2float(a.y); }
inline __half2 __halves2half2(__half x, __half y) { return {x, y}; }
inline __half2 __floats2half2_rn(float x, float y) { return {__float2half_rn(x), __float2half_rn(y)}; }
inline __half2 __float2half2_rn(float x) { return __floats2half2_rn(x, x); }

template <class F, class... Packs> __half2 for_both(F operation, Packs... packs) {
    return __floats2half2_rn(operation(__low2float(packs)...), operation(__high2float(packs)...));
}

// A float has over twice a half's digits, so sums, products and roots may round through it. A fused
// sum may not, so it is rounded to odd on the way.
inline float fused_to_odd(float a, float b, float c) {
    const double exact = double(a) * b + c;
    const float near = float(exact);
    if (near == exact || !isfinite(near) || __float_as_uint(near) & 1) return near;
    return __uint_as_float(__float_as_uint(near) + (fabs(near) < fabs(exact) ? 1 : -1));
}

inline __half2 __hfma2(__half2 a, __half2 b, __half2 c) { return for_both(fused_to_odd, a, b, c); }
inline __half2 __hmin2(__half2 a, __half2 b) {
    return for_both([](float x, float y) { return min(x, y); }, a, b);
}
inline __half2 __hmax2(__half2 a, __half2 b) {
    return for_both([](float x, float y) { return max(x, y); }, a, b);
}
inline __half2 h2sqrt(__half2 a) {
    return for_both([](float x) { return sqrt(x); }, a);
}
inline __half2 operator-(__half2 a) {
    return for_both([](float x) { return -x; }, a);
}
inline __half2 operator+(__half2 a, __half2 b) {
    return for_both([](float x, float y) { return x + y; }, a, b);
}
inline __half2 operator*(__half2 a, __half2 b) {
    return for_both([](float x, float y) { return x * y; }, a, b);
}
