// Leading eigenpairs of Hermitian matrices in float64, by the method of cpu/eigen.py.
#include "common.cu"

typedef Column<Complex> Complexes;
typedef Column<double> Reals;

INLINE int row(int i) { return i * (i + 1) / 2; }  // of a packed lower triangle

// Scales to unit trace. Returns whether this is a covariance.
INLINE bool load(const Sample* __restrict__ cov, int size, double smallest, Complexes a) {
    double trace = 0, skew = 0;
    for (int i = 0; i < size; i++) trace += cov[i * size + i].re;
    const double scale = 0.5 / trace;
    for (int i = 0; i < size; i++)
        for (int j = 0; j <= i; j++) {
            const Complex lower = widen(cov[i * size + j]) * scale;
            const Complex upper = conj(widen(cov[j * size + i])) * scale;
            a[row(i) + j] = lower + upper;
            skew += power(lower - upper);
        }
    return trace > smallest && scale > 0 && skew < 1e-5;
}

// A -= v w^H + w v^H, with w = A v - (v^H A v / 2) v.
INLINE void reflect(Complexes a, int low, int size, Complexes v, Complexes w) {
    double quadratic = 0;
    for (int i = low; i < size; i++) {
        Complex total = {};
        for (int j = low; j < i; j++) total += a[row(i) + j] * v[j];
        for (int j = i; j < size; j++) total += conj(a[row(j) + i]) * v[j];
        w[i] = total;
        quadratic += (conj(v[i]) * total).re;
    }
    for (int i = low; i < size; i++) {
        const Complex vi = v[i], wi = w[i] - vi * (0.5 * quadratic);
        w[i] = wi;
        for (int j = low; j <= i; j++) a[row(i) + j] -= vi * conj(w[j]) + wi * conj(v[j]);
    }
}

// Column k of `a` is left holding v of the reflection I - v v^H.
INLINE void tridiagonalise(Complexes a, int size, Complexes v, Complexes w, Complexes phases,
                           Reals diagonal, Reals off) {
    phases[0] = {1, 0};
    for (int k = 0; k < size - 1; k++) {
        double squares = 0;
        for (int i = k + 1; i < size; i++) squares += power(a[row(i) + k]);
        Complex& top = a[row(k + 1) + k];
        const double norm = sqrt(squares), lead = sqrt(power(top));
        const Complex phase = lead > 1e-100 ? top * (1 / lead) : Complex{1, 0};
        const double scale = norm > 1e-30 ? 1 / sqrt(squares + norm * lead) : 0;
        diagonal[k] = a[row(k) + k].re;
        off[k] = norm;
        phases[k + 1] = phases[k] * phase * -1.0;
        top += phase * norm;
        for (int i = k + 1; i < size; i++) v[i] = a[row(i) + k] = a[row(i) + k] * scale;
        reflect(a, k + 1, size, v, w);
    }
    diagonal[size - 1] = a[row(size) - 1].re;
    off[size - 1] = 0;
}

// The k-th largest. As many eigenvalues exceed x as T - x I has positive pivots.
INLINE double eigenvalue(Reals diagonal, Reals off, int size, int k, int bits) {
    double low = -0.01, step = 1.02;
    for (int bit = 0; bit < bits; bit++) {
        step /= 2;
        double pivot = 1, coupling = 0;
        int above = 0;
        for (int i = 0; i < size; i++) {
            pivot = diagonal[i] - low - step - coupling / pivot;
            above += pivot >= 0;
            coupling = fmax(off[i] * off[i], 1e-100);
        }
        if (above > k) low += step;
    }
    return low + 0.5 * step;
}

INLINE double nonzero(double pivot) { return fabs(pivot) < 1e-17 ? 1e-17 : pivot; }

// y = (T - shift I)^-1 y, by elimination with row exchanges. `bands` holds the upper factor.
INLINE void solve_shifted(Reals diagonal, Reals off, int size, double shift, Complexes bands,
                          Reals y) {
    double p = diagonal[0] - shift, q = off[0], b = y[0];
    for (int i = 0; i < size - 1; i++) {
        const double e = off[i], d = diagonal[i + 1] - shift, next = off[i + 1], below = y[i + 1];
        const bool swap = e > fabs(p);
        const double inverse = 1 / nonzero(swap ? e : p), other = swap ? p : e;
        const double first = (swap ? d : q) * inverse, second = (swap ? next : 0) * inverse;
        const double solved = (swap ? below : b) * inverse;
        bands[i] = {first, second};
        y[i] = solved;
        p = (swap ? q : d) - other * first;
        q = (swap ? 0 : next) - other * second;
        b = (swap ? b : below) - other * solved;
    }
    y[size - 1] = b / nonzero(p);
    double beyond = 0;
    for (int i = size - 2; i >= 0; i--) {
        y[i] -= bands[i].re * y[i + 1] + bands[i].im * beyond;
        beyond = y[i + 1];
    }
}

// Makes the k-th of `found` a unit vector at right angles to those before it.
INLINE void orthonormalise(Reals found, int k, int size) {
    const Reals y = found.from(k * size);
    for (int other = 0; other < k * size; other += size) {
        double overlap = 0;
        for (int i = 0; i < size; i++) overlap += y[i] * found[other + i];
        for (int i = 0; i < size; i++) y[i] -= overlap * found[other + i];
    }
    double squares = 0;
    for (int i = 0; i < size; i++) squares += y[i] * y[i];
    const double scale = 1 / sqrt(squares);
    for (int i = 0; i < size; i++) y[i] *= scale;
}

INLINE void undo_reflections(Complexes a, int size, Complexes z) {
    for (int k = size - 2; k >= 0; k--) {
        Complex overlap = {};
        for (int i = k + 1; i < size; i++) overlap += conj(a[row(i) + k]) * z[i];
        for (int i = k + 1; i < size; i++) z[i] -= overlap * a[row(i) + k];
    }
}

// The rooms are [size (size + 1) / 2 + 3 size, batch] and [(2 + vector_count) size, batch].
extern "C" __global__ void eigenpairs(Index batch, const Sample* cov, Index size, Index count,
                                      Index vector_count, double smallest, Complex* complex_room,
                                      double* real_room, double* values, Complex* vectors) {
    const Index b = thread_index();
    if (b >= batch) return;
    const Complexes v{complex_room + b, batch}, w = v.from(size), phases = w.from(size);
    const Complexes a = phases.from(size);
    const Reals diagonal{real_room + b, batch}, off = diagonal.from(size), found = off.from(size);

    const double flag = load(cov + b * size * size, size, smallest, a) ? 0 : not_a_number();
    tridiagonalise(a, size, v, w, phases, diagonal, off);
    for (int k = 0; k < count; k++) {
        const double value = eigenvalue(diagonal, off, size, k, sizeof(REAL) == 4 ? 37 : 53) + flag;
        values[b * count + k] = value;
        if (k >= vector_count) continue;
        const Reals y = found.from(k * size);
        for (int i = 0; i < size; i++) y[i] = ((i + 7LL) * (i + 3 + 11 * k) * 40503 & 1023) - 511.5;
        for (int repeat = 0; repeat < 3; repeat++) {
            solve_shifted(diagonal, off, size, value, w, y);
            orthonormalise(found, k, size);
        }
        for (int i = 0; i < size; i++) v[i] = phases[i] * y[i];
        undo_reflections(a, size, v);
        for (int i = 0; i < size; i++) vectors[(b * count + k) * size + i] = v[i];
    }
}
