// How every source declares its functions. It must define `THREADS` and `RESIDENT_BLOCKS`.

// Given no number of blocks to fit on a multiprocessor, the assembler spills registers to fit more.
#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
// Lets a rare path take the argument by reference, with no copy of it on the stack.
#define ARGUMENT const __grid_constant__

#define INLINE __device__ __forceinline__
// For rare paths, so that they take no registers or instruction cache from the loop that calls them.
#define RARE __device__ __noinline__

using Word = unsigned long long;

[[maybe_unused]] constexpr unsigned WHOLE_WARP = 0xffffffffu;

INLINE long long thread_number() { return (long long)blockIdx.x * THREADS + threadIdx.x; }
