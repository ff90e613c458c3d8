// As much of CUDA C++ as the kernels use, on the host. It proves their logic, and says nothing of a GPU's
// speed.
#include "scheduler.h"

#define __global__
#define __device__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __builtin_assume(fact)
#define __ffs __builtin_ffs
#define __shared__ static PER_PROCESSOR

// The standard headers would take longer to parse than a kernel takes to build.
#define memcpy __builtin_memcpy
#define isfinite __builtin_isfinite
#define fma __builtin_fma
#define fmaf __builtin_fmaf
#define fminf __builtin_fminf
#define fmaxf __builtin_fmaxf
inline float fabs(float x) { return __builtin_fabsf(x); }
inline double fabs(double x) { return __builtin_fabs(x); }
inline float sqrt(float x) { return __builtin_sqrtf(x); }
inline double sqrt(double x) { return __builtin_sqrt(x); }
template <class T> T min(T a, T b) { return b < a ? b : a; }
template <class T> T max(T a, T b) { return a < b ? b : a; }

#define threadIdx (Index{shim::thread()})
#define blockIdx (Index{shim::block()})
struct Index {
    unsigned x;
};

inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline int __double2hiint(double x) { return int(__double_as_longlong(x) >> 32); }

// Relaxed, as on a GPU, so that the thread sanitizer takes none of them for a barrier.
template <class T> T __ldca(const T* at) { return __atomic_load_n(at, __ATOMIC_RELAXED); }
template <class T> T __ldcg(const T* at) { return __atomic_load_n(at, __ATOMIC_RELAXED); }
template <class T> T atomicAdd(T* at, T x) { return __atomic_fetch_add(at, x, __ATOMIC_RELAXED); }
template <class T> T atomicOr(T* at, T x) { return __atomic_fetch_or(at, x, __ATOMIC_RELAXED); }
template <class T> T atomicMin(T* at, T x) {
    shim::maybe_yield();
    T old = __ldcg(at);
    while (x < old && !__atomic_compare_exchange_n(at, &old, x, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
    return old;
}

inline void __syncthreads() { shim::barrier(); }
inline unsigned __ballot_sync(unsigned mask, bool vote) { return shim::ballot(mask, vote); }
inline bool __any_sync(unsigned mask, bool vote) { return shim::ballot(mask, vote); }

template <class T> T from_lane(unsigned mask, T value, unsigned lane) {
    unsigned long long bits = 0;
    memcpy(&bits, &value, sizeof value);
    bits = shim::shuffle(mask, bits, lane);
    memcpy(&value, &bits, sizeof value);
    return value;
}
template <class T> T __shfl_sync(unsigned mask, T value, unsigned lane) { return from_lane(mask, value, lane); }
template <class T> T __shfl_xor_sync(unsigned mask, T value, unsigned flip) {
    return from_lane(mask, value, (threadIdx.x % 32) ^ flip);
}
template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned gap, unsigned width) {
    return from_lane(mask, value, threadIdx.x % 32 - (threadIdx.x % width < gap ? 0 : gap));
}

extern "C" {
__attribute__((visibility("default"))) long long shim_counter;
}

// A processor's shared memory is allocated when it is first touched. Done by a fiber, that looks like a race.
static void allocate_shared() {
    __shared__ volatile char touched;
    touched = 1;
}

#define EXPORT_KERNEL(name, Argument)                                                                 \
    extern "C" const int name##_argument_size = sizeof(Argument);                                     \
    extern "C" void launch_##name(unsigned blocks, unsigned threads, unsigned seed, const void* at) { \
        const auto run = [](const void* at) { name(*(const Argument*)at); };                          \
        shim::launch(blocks, threads, seed, {allocate_shared, run}, at);                              \
    }
