// Roots of root-MUSIC's polynomial inside the unit circle, by the method of cpu/roots.py.
#include "common.cu"

// Moves root k, unless the polynomial there is rounding noise. Returns whether it moved.
INLINE bool improve(Column<const Complex> c, Column<Complex> roots, int n, int k) {
    const Complex z = roots[k], one = {1, 0};
    const double radius = power(z);
    Complex value = c[n], slope = {};
    double squares = power(value);
    for (int lag = n - 1; lag >= -n; lag--) {
        const Complex term = lag > 0 ? c[lag] : conj(c[-lag]);
        slope = slope * z + value;
        value = value * z + term;
        squares = squares * radius + power(term);
    }
    if (!(power(value) > 1e-28 * squares + 1e-200)) return false;
    Complex repulsion = conj(z) * (1 / (radius - 1 - 1e-15));
    for (int i = 0; i < n; i++) {
        if (i == k) continue;
        const Complex mirror = conj(roots[i]), near = z - roots[i], far = z * mirror - one;
        repulsion += (far + mirror * near) / (near * far);
    }
    const Complex moved = z - value / (slope - value * repulsion);
    roots[k] = power(moved) > 1 ? moved * (1 / power(moved)) : moved;
    return true;
}

// coefficients is [n + 1, batch], and out is [n, batch].
extern "C" __global__ void inner_roots(Index batch, const Complex* coefficients, Index n,
                                       Complex* out) {
    const Index b = thread_index();
    if (b >= batch) return;
    const Column<const Complex> c{coefficients + b, batch};
    const Column<Complex> roots{out + b, batch};
    for (int k = 0; k < n; k++)  // adding 0 c_0 passes a NaN on
        roots[k] = cis(6.283185307179586 * (k + 0.37) / n) * (1 - 1.0 / (n + 2)) + c[0] * 0.0;
    for (int sweep = 0; sweep < 100; sweep++) {
        bool unfinished = false;
        for (int k = 0; k < n; k++) unfinished |= improve(c, roots, n, k);
        if (!unfinished) break;
    }
}
