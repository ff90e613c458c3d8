// A block's threads as fibers, which take turns on one thread of the host.
//
// This file is never instrumented. The thread sanitizer is told of each fiber, and that only a
// barrier orders their memory: a switch, a shuffle or a vote does not.
#include "scheduler.h"

#include <sanitizer/tsan_interface.h>
#include <xmmintrin.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#ifdef TWO_PROCESSORS
#define TSAN(call) call
#else
#define TSAN(call)
#endif

extern "C" void switch_stacks(void** save, void* load);
asm(R"(
    .text
    .hidden switch_stacks
    .globl switch_stacks
switch_stacks:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
)");

namespace shim {
namespace {

constexpr unsigned MAX_THREADS = 256, STACK_WORDS = 16 * 1024 + 72, FLUSH_TO_ZERO = 0x8040;
// Switches with no meeting or exit, after which threads must be waiting for one that will never come.
constexpr unsigned PATIENCE = 1 << 20;

// Two sets of slots, since a thread can be a whole meeting ahead of one that has yet to read.
struct Meeting {
    unsigned arrived, round;
    unsigned long long slots[2][32];
};

struct Fiber {
    void *stack, *sanitized;
    unsigned previous, next;
};

struct Processor {
    void (*kernel)(const void*);
    const void* argument;
    unsigned block, threads, current, live, idle, random;
    Fiber host, fibers[MAX_THREADS];
    Meeting whole_block, whole_warps[MAX_THREADS / 32], groups[MAX_THREADS];
    char started, ended, barriers[2];
    alignas(16) void* stacks[MAX_THREADS][STACK_WORDS];
};

Processor processors[2];
PER_PROCESSOR Processor* self;

[[noreturn]] void fail(const char* why) {
    std::fprintf(stderr, "shim: %s\n", why);
    std::abort();
}

void switch_to(Fiber& from, Fiber& to) {
    TSAN(__tsan_switch_to_fiber(to.sanitized, __tsan_switch_to_fiber_no_sync));
    switch_stacks(&from.stack, to.stack);
}

void yield() {
    if (++self->idle > PATIENCE) fail("threads wait for one that has left");
    Fiber& from = self->fibers[self->current];
    if (from.next != self->current) switch_to(from, self->fibers[self->current = from.next]);
}

void meet(Meeting& meeting, unsigned count) {
    const unsigned round = meeting.round;
    if (++meeting.arrived == count) meeting.arrived = self->idle = 0, ++meeting.round;
    while (*(volatile unsigned*)&meeting.round == round) yield();
}

const unsigned long long* exchange(unsigned mask, unsigned long long bits) {
    const unsigned warp = self->current / 32, lane = self->current % 32;
    if (!(mask >> lane & 1)) fail("a thread is not in its own mask");
    Meeting& meeting = ~mask ? self->groups[32 * warp + __builtin_ctz(mask)] : self->whole_warps[warp];
    unsigned long long* slots = meeting.slots[meeting.round % 2];
    slots[lane] = bits;
    meet(meeting, __builtin_popcount(mask));
    return slots;
}

void run_fiber() {
    TSAN(__tsan_acquire(&self->started));
    self->kernel(self->argument);
    TSAN(__tsan_release(&self->ended));
    Fiber& done = self->fibers[self->current];
    self->fibers[done.previous].next = done.next;
    self->fibers[done.next].previous = done.previous;
    self->idle = 0;
    switch_to(done, --self->live ? self->fibers[self->current = done.next] : self->host);
}

void run_block(unsigned block, bool backwards) {
    const unsigned threads = self->threads, step = backwards ? threads - 1 : 1;
    for (unsigned t = 0; t < threads; ++t) {
        void** top = self->stacks[t] + STACK_WORDS - 2;
        *top = (void*)run_fiber;
        self->fibers[t].stack = top - 6;
        TSAN(if (!self->fibers[t].sanitized) self->fibers[t].sanitized = __tsan_create_fiber(0));
        self->fibers[t].next = (t + step) % threads;
        self->fibers[(t + step) % threads].previous = t;
    }
    self->block = block, self->live = threads, self->current = backwards ? threads - 1 : 0;
    TSAN(__tsan_release(&self->started));
    switch_to(self->host, self->fibers[self->current]);
    TSAN(__tsan_acquire(&self->ended));
}

}  // namespace

void launch(unsigned blocks, unsigned threads, unsigned seed, Kernel kernel, const void* argument) {
    if (!blocks || !threads || threads % 32 || threads > MAX_THREADS) fail("a launch has a bad shape");
    const auto run = [=](unsigned number, unsigned count) {
        self = &processors[number];
        kernel.prepare();
        self->kernel = kernel.run, self->argument = argument, self->threads = threads, self->random = seed;
        TSAN(self->host.sanitized = __tsan_get_current_fiber());
        // CuPy flushes subnormal floats. Here doubles go too, which is only stricter.
        const unsigned control = _mm_getcsr();
        _mm_setcsr(control | FLUSH_TO_ZERO);
        for (unsigned n = number; n < blocks; n += count)
            run_block(((seed % 2 ? blocks - 1 - n : n) + seed) % blocks, seed % 2);
        _mm_setcsr(control);
    };
#ifdef TWO_PROCESSORS
    if (blocks == 1) return run(0, 1);
    std::thread second(run, 1, 2);
    run(0, 2);
    second.join();
#else
    run(0, 1);
#endif
}

unsigned thread() { return self->current; }
unsigned block() { return self->block; }

void maybe_yield() {
    self->random *= 2654435761u;
    if (self->random >> 31) self->idle = 0, yield();
}

void barrier() {
    [[maybe_unused]] char* order = &self->barriers[self->whole_block.round % 2];
    TSAN(__tsan_release(order));
    meet(self->whole_block, self->threads);
    TSAN(__tsan_acquire(order));
}

unsigned ballot(unsigned mask, bool vote) {
    const unsigned long long* votes = exchange(mask, vote);
    unsigned lanes = 0;
    for (unsigned lane = 0; lane < 32; ++lane) lanes |= unsigned(votes[lane] & 1) << lane;
    return lanes & mask;
}

unsigned long long shuffle(unsigned mask, unsigned long long bits, unsigned lane) {
    if (!(mask >> lane & 1)) fail("a shuffle reads a lane outside its mask");
    return exchange(mask, bits)[lane];
}

}  // namespace shim
