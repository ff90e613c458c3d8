// The threads of a launch. `seed` orders blocks and threads, and chooses where a thread is interrupted.

// Under the thread sanitizer two processors run blocks at once, each with its own shared memory.
#ifdef TWO_PROCESSORS
#define PER_PROCESSOR thread_local
#else
#define PER_PROCESSOR
#endif

#pragma GCC visibility push(default)
namespace shim {
// Each processor calls `prepare` before its first block.
struct Kernel {
    void (*prepare)();
    void (*run)(const void* argument);
};
void launch(unsigned blocks, unsigned threads, unsigned seed, Kernel kernel, const void* argument);
unsigned thread();
unsigned block();
void maybe_yield();
void barrier();
unsigned ballot(unsigned mask, bool vote);
unsigned long long shuffle(unsigned mask, unsigned long long bits, unsigned lane);
}  // namespace shim
#pragma GCC visibility pop
