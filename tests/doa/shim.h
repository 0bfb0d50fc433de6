// Just enough CUDA to run the kernels' own source on the CPU.
//
// A block's threads are fibers, and each runs alone as far as its next barrier. A missing barrier
// therefore gives a wrong result every time. Blocks take their threads in alternating order.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define __global__
#define __device__
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(threads, blocks)

static struct { unsigned x; } threadIdx, blockIdx, blockDim;
static ucontext_t scheduler, fibers[1024];
static bool finished[1024];
static void (*body)();
static void** arguments;

static double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
static void __syncthreads() { swapcontext(&fibers[threadIdx.x], &scheduler); }
static void fiber_main() { body(), finished[threadIdx.x] = true; }

static void run_block_with_barriers() {
    const size_t stack_bytes = 1 << 15;
    static char* stacks = (char*)malloc(1024 * stack_bytes);
    for (unsigned t = 0; t < blockDim.x; t++) {
        getcontext(&fibers[t]);
        fibers[t].uc_stack.ss_sp = stacks + t * stack_bytes;
        fibers[t].uc_stack.ss_size = stack_bytes;
        fibers[t].uc_link = &scheduler;
        makecontext(&fibers[t], fiber_main, 0);
        finished[t] = false;
    }
    for (unsigned done = 0; done < blockDim.x;) {
        for (unsigned t = 0; t < blockDim.x; t++) {
            threadIdx.x = blockIdx.x % 2 ? blockDim.x - 1 - t : t;
            swapcontext(&scheduler, &fibers[threadIdx.x]);
            done += finished[threadIdx.x];
        }
        if (done && done < blockDim.x) abort();  // only some threads reached a barrier
    }
}

template <class T> constexpr char code = '?';
template <class T> constexpr char code<T*> = 'P';
template <> constexpr char code<long long> = 'q';
template <> constexpr char code<double> = 'd';

template <class... T> static const char* signature(void (*)(T...)) {
    static const char text[] = {code<T>..., 0};
    return text;
}

template <class... T> static void call(void (*kernel)(T...)) {
    struct InOrder {  // braces evaluate from left to right
        InOrder(void (*kernel)(T...), T... values) { kernel(values...); }
    };
    void** next = arguments;
    InOrder{kernel, *(T*)*next++...};
}

// Returns whether the arguments are of the kinds that the kernel takes.
#define EXPORT(kernel, barriers)                                                            \
    extern "C" bool launch_##kernel(int blocks, int threads, const char* kinds, void** a) { \
        if (strcmp(kinds, signature(kernel))) return false;                                 \
        arguments = a, blockDim.x = threads, body = [] { call(kernel); };                   \
        for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++)                             \
            if (barriers) run_block_with_barriers();                                        \
            else for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++) body();        \
        return true;                                                                        \
    }
