// Small dense algebra in complex128, like its namesakes in cpu/. The batch is the last axis.
#include "common.cu"

struct Matrix {
    Complex* corner;
    Index down, right;
    __device__ Complex& operator()(int i, int j) const { return corner[i * down + j * right]; }
    __device__ Matrix transposed() const { return {corner, right, down}; }
};

// form is [rows, size, batch], and out is [sums, batch], filled with zeros.
extern "C" __global__ void baseline_sums(Index batch, Complex* form, Index rows, Index size,
                                         const Index* pairs, Index pair_count, Index factored,
                                         Complex* out) {
    const Index b = thread_index();
    if (b >= batch) return;
    const Matrix q{form + b, size * batch, batch};
    for (const Index* pair = pairs; pair < pairs + 3 * pair_count; pair += 3) {
        Complex total = {};
        if (!factored) total = q(pair[0], pair[1]);
        else for (int k = 0; k < rows; k++) total += q(k, pair[0]) * conj(q(k, pair[1]));
        out[pair[2] * batch + b] += total;
    }
}

// Gauss-Jordan elimination with row exchanges, in systems [size, 2 size, batch].
extern "C" __global__ void eliminate(Index batch, Complex* systems, Index size) {
    const Index b = thread_index();
    if (b >= batch) return;
    const Matrix a{systems + b, 2 * size * batch, batch};
    for (int k = 0; k < size; k++) {
        int best = k;
        for (int i = k + 1; i < size; i++)
            if (power(a(i, k)) > power(a(best, k))) best = i;
        const Complex scale = Complex{1, 0} / a(best, k);
        for (int j = k; j < 2 * size; j++) {
            const Complex scaled = a(best, j) * scale;
            a(best, j) = a(k, j);
            a(k, j) = scaled;
        }
        for (int i = 0; i < size; i++) {
            const Complex factor = a(i, k);
            if (i != k)
                for (int j = k; j < 2 * size; j++) a(i, j) -= factor * a(k, j);
        }
    }
}

// The unit pair (c, s) of the rotation that turns (x, y) into (length, 0).
INLINE void rotation(Complex x, Complex y, Complex& c, Complex& s) {
    const double length = sqrt(power(x) + power(y));
    c = length < 1e-150 ? Complex{1, 0} : x * (1 / length);
    s = length < 1e-150 ? Complex{0, 0} : y * (1 / length);
}

INLINE void rotate_rows(Matrix a, int i, int size, Complex c, Complex s) {
    for (int j = 0; j < size; j++) {
        const Complex x = a(i, j), y = a(i + 1, j);
        a(i, j) = conj(c) * x + conj(s) * y;
        a(i + 1, j) = c * y - s * x;
    }
}

// Wilkinson's: the eigenvalue of the last 2 x 2 block that is nearer to its corner.
INLINE Complex shift_for(Matrix a, int n) {
    const Complex half = (a(n - 1, n - 1) - a(n, n)) * 0.5;
    const Complex square = half * half + a(n, n - 1) * a(n - 1, n);
    const Complex root = cis(atan2(square.im, square.re) / 2) * sqrt(sqrt(power(square)));
    return a(n, n) + (power(half - root) < power(half + root) ? half - root : half + root);
}

INLINE void qr_step(Matrix a, int n, Complex shift, Column<Complex> turns) {
    for (int i = 0; i <= n; i++) a(i, i) -= shift;
    for (int i = 0; i < n; i++) {
        rotation(a(i, i), a(i + 1, i), turns[2 * i], turns[2 * i + 1]);
        rotate_rows(a, i, n + 1, turns[2 * i], turns[2 * i + 1]);
    }
    for (int i = 0; i < n; i++)
        rotate_rows(a.transposed(), i, n + 1, conj(turns[2 * i]), conj(turns[2 * i + 1]));
    for (int i = 0; i <= n; i++) a(i, i) += shift;
}

// Leaves the eigenvalues on the diagonal of matrices [size, size, batch]. room is [2 size, batch].
extern "C" __global__ void triangularise(Index batch, Complex* matrices, Index size,
                                         Complex* room) {
    const Index b = thread_index();
    if (b >= batch) return;
    const Matrix a{matrices + b, size * batch, batch};
    for (int j = 0; j < size - 2; j++)
        for (int i = size - 2; i > j; i--) {
            Complex c, s;
            rotation(a(i, j), a(i + 1, j), c, s);
            rotate_rows(a, i, size, c, s);
            rotate_rows(a.transposed(), i, size, conj(c), conj(s));
        }
    for (int n = size - 1; n > 0; n--) {
        int step = 0;
        for (; step < 60; step++) {
            if (power(a(n, n - 1)) <= 1e-28 * (power(a(n, n)) + power(a(n - 1, n - 1)))) break;
            const Complex jolt = a(n, n - 1) * (double)(step % 10 == 9);  // ends any cycle
            qr_step(a, n, shift_for(a, n) + jolt, {room + b, batch});
        }
        if (step == 60) a(n, n) = {not_a_number(), 0};
    }
}
