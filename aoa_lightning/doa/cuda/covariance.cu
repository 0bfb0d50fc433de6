// Windowed covariances of SIZE elements. Each sample is read from global memory once.
#include "common.cu"

#ifndef SIZE
#define SIZE 16
#define SLICES 16
#endif

constexpr int SIDE = (SIZE + 3) / 4;          // of the matrix, in tiles of 4 x 4
constexpr int TILES = SIDE * (SIDE + 1) / 2;  // in its lower triangle
constexpr int THREADS = TILES * SLICES;
constexpr int BLOCKS = (sizeof(REAL) == 4 ? 640 : 320) / THREADS;  // at once: caps the registers
constexpr int PITCH = 4 * SIDE + 2;  // keeps 16-byte loads aligned, and spreads stores over banks
constexpr int CHUNK = SIZE <= 16 ? 128 : 32;  // snapshots in shared memory
constexpr int ROOM = CHUNK * PITCH > 4 * THREADS ? CHUNK * PITCH : 4 * THREADS;

// Neighbouring threads read neighbouring samples, whichever axis is the faster in memory.
template <int FAST, int SLOW, bool TIME_FASTEST>
INLINE void load_chunk(Sample* chunk, const Sample* __restrict__ x, Index fast_stride,
                       Index slow_stride, int count) {
    constexpr int LANES = TIME_FASTEST ? 32 : FAST, GROUPS = THREADS / LANES;
    const int lane = threadIdx.x % LANES, group = threadIdx.x / LANES;
    constexpr int ACROSS = FAST / LANES, LOADS = ACROSS * ((SLOW + GROUPS - 1) / GROUPS);
    if (group >= GROUPS) return;
    x += lane * fast_stride + group * slow_stride;
    Sample held[LOADS];  // all loads are in flight before the first store waits for one
#pragma unroll
    for (int n = 0; n < LOADS; n++) {
        const int fast = n % ACROSS * LANES, slow = n / ACROSS * GROUPS;
        const int t = TIME_FASTEST ? fast + lane : slow + group;
        held[n] = t < count && slow + group < SLOW ? x[fast + slow * slow_stride] : Sample{};
    }
#pragma unroll
    for (int n = 0; n < LOADS; n++) {
        const int fast = n % ACROSS * LANES + lane, slow = n / ACROSS * GROUPS + group;
        if (slow < SLOW) chunk[TIME_FASTEST ? fast * PITCH + slow : slow * PITCH + fast] = held[n];
    }
}

// A block sums one segment of one problem. A thread keeps one tile in registers, for every
// SLICES-th snapshot: 64 multiply-adds for 8 samples read.
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
segment_sums(const Sample* __restrict__ x, const Index* offsets, Index across, Index along,
             const Index* spans, Index batch, Sample* sums) {
    __shared__ __align__(16) Sample shared[ROOM];
    const Index segment = blockIdx.x / batch, end = spans[2 * segment + 1];
    const int tile = threadIdx.x % TILES, slice = threadIdx.x / TILES;
    int row = 0, column = tile;
    while (column > row) column -= ++row;
    x += offsets[blockIdx.x % batch];

    Sample total[4][4] = {};
    for (Index start = spans[2 * segment]; start < end; start += CHUNK) {
        const int count = end - start < CHUNK ? end - start : CHUNK;
        if (along == 1) load_chunk<CHUNK, SIZE, true>(shared, x + start, 1, across, count);
        else load_chunk<SIZE, CHUNK, false>(shared, x + start * along, across, along, count);
        __syncthreads();
#pragma unroll 1
        for (int t = slice; t < count; t += SLICES) {
#pragma unroll
            for (int e = 0; e < 16; e++) {  // entries past SIZE hold junk and are never stored
                const Sample a = shared[t * PITCH + 4 * row + e / 4];
                const Sample b = shared[t * PITCH + 4 * column + e % 4];
                Sample& sum = total[e / 4][e % 4];
                sum.re = sum.re + a.re * b.re + a.im * b.im;
                sum.im = sum.im + a.im * b.re - a.re * b.im;
            }
        }
        __syncthreads();
    }

    sums += (Index)blockIdx.x * SIZE * SIZE;
#pragma unroll
    for (int r = 0; r < 4; r++) {  // add up the slices, one row of each tile at a time
#pragma unroll
        for (int c = 0; c < 4; c++) shared[c * THREADS + threadIdx.x] = total[r][c];
        __syncthreads();
        for (int c = slice; c < 4; c += SLICES) {
            const int i = 4 * row + r, j = 4 * column + c;
            if (i >= SIZE || j > i) continue;
            Sample sum = {};
            for (int s = 0; s < SLICES; s++) {
                const Sample part = shared[c * THREADS + s * TILES + tile];
                sum = {sum.re + part.re, i == j ? 0 : sum.im + part.im};
            }
            sums[j * SIZE + i] = {sum.re, -sum.im};
            sums[i * SIZE + j] = sum;
        }
        __syncthreads();
    }
}

// A thread makes one entry of `run` windows that overlap at one point. It sums outward from there,
// so the work is shared and nothing is subtracted.
extern "C" __global__ void window_means(const Sample* __restrict__ sums, const Index* ranges,
                                        Index windows, Index run, Index entries, double scale,
                                        Sample* out) {
    const Index entry = thread_index() % entries, first = thread_index() / entries * run;
    if (first >= windows) return;
    const Index last = (first + run < windows ? first + run : windows) - 1;
    const Column<const Sample> segment{sums + entry, entries};
    const Column<Sample> window{out + entry, entries};

    Complex total = {};
    for (Index w = last, s = ranges[2 * last]; w >= first; w--) {
        while (s > ranges[2 * w]) total += widen(segment[--s]) * scale;
        window[w] = {(REAL)total.re, (REAL)total.im};
    }
    total = {};
    for (Index w = first, s = ranges[2 * last]; w <= last; w++) {
        while (s < ranges[2 * w + 1]) total += widen(segment[s++]) * scale;
        const Complex mean = total + widen(window[w]);
        window[w] = {(REAL)mean.re, (REAL)mean.im};
    }
}
