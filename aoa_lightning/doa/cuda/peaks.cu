// The highest peaks of f(u) = sum_l Re(c_l exp(2 j pi b_l.u)), by the method of cpu/peaks.py.
// The scan of the grid is a matrix product, made beforehand.
#include "common.cu"

struct Mesh {  // grid.Mesh, as float64
    double columns, rows, wraps, spherical;
    double p_first, p_step, p_low, p_high, q_first, q_step, q_low, q_high, cell;
};
struct Peak { double height, x, y, z; };  // a candidate holds p and q in x and y
struct Taylor { double f, fp, fq, pp, pq, qq; };  // second derivatives have changed signs
struct Spectrum { const Complex* weights; const double* baselines; int terms; };

constexpr double TAU = 6.283185307179586;

INLINE double clamp(double x, double low, double high) { return fmin(fmax(x, low), high); }

INLINE void insert(Column<Peak> ranked, int count, Peak peak) {
    for (int slot = 0; slot < count; slot++) {
        const Peak held = ranked[slot];
        if (peak.height > held.height) ranked[slot] = peak, peak = held;
    }
}

INLINE void local_maxima(Column<const double> heights, const Mesh& mesh, Column<Peak> ranked,
                         int count) {
    const Index columns = mesh.columns, rows = mesh.rows, last = columns - 1;
    double lowest = -infinity();
    for (Index row = 0; row < rows; row++)
        for (Index column = 0; column < columns; column++) {
            const double height = heights[row * columns + column];
            if (!(height > lowest)) continue;
            const Index left = column ? column - 1 : mesh.wraps ? last : 0;
            const Index right = column < last ? column + 1 : mesh.wraps ? 0 : last;
            bool peak = true;
            for (Index r = row ? row - 1 : 0; r < rows && r < row + 2; r++) {
                const Column<const double> line = heights.from(r * columns);
                peak &= height >= line[left] && height >= line[column] && height >= line[right];
            }
            if (!peak) continue;
            const double p = mesh.p_first + column * mesh.p_step;
            insert(ranked, count, {height, p, mesh.q_first + row * mesh.q_step, 0});
            lowest = ranked[count - 1].height;
        }
}

// On the sphere, derivatives are in the tangent plane (east, north).
INLINE Taylor expand(const Spectrum& spectrum, bool spherical, double p, double q) {
    const Complex az = cis(p), el = cis(q);
    Taylor t = {};
    for (int n = 0; n < spectrum.terms; n++) {
        const double* b = spectrum.baselines + 3 * n;
        const double x = TAU * b[0], y = TAU * b[1], z = TAU * b[2], out = x * az.re + y * az.im;
        const double phase = spherical ? out * el.re + z * el.im : x * p;
        const double east = spherical ? y * az.re - x * az.im : x, north = z * el.re - out * el.im;
        const Complex term = spectrum.weights[n] * cis(phase);
        t.f += term.re;
        t.fp -= term.im * east;
        t.pp += term.re * east * east;
        if (!spherical) continue;
        t.fq -= term.im * north;
        t.pp -= term.im * phase;
        t.pq += term.re * east * north;
        t.qq += term.re * north * north - term.im * phase;
    }
    return t;
}

// East + j north: uphill, at most one cell long, and along any limit that blocks the way.
INLINE Complex newton_step(Taylor t, double p, double q, const Mesh& mesh) {
    if ((q <= mesh.q_low && t.fq <= 0) || (q >= mesh.q_high && t.fq >= 0))
        t.pp -= t.fq * tan(q), t.fq = t.pq = 0, t.qq = 1;  // a parallel is curved
    if ((p <= mesh.p_low && t.fp <= 0) || (p >= mesh.p_high && t.fp >= 0))
        t.fp = t.pq = 0, t.pp = 1;
    const double spread = sqrt((t.pp - t.qq) * (t.pp - t.qq) + 4 * t.pq * t.pq);
    const double lift = fmax(spread - t.pp - t.qq, 0.0) + 1e-14 * (fabs(t.pp) + fabs(t.qq));
    t.pp += lift, t.qq += lift;
    const Complex step = {t.qq * t.fp - t.pq * t.fq, t.pp * t.fq - t.pq * t.fp};
    return step * (1 / fmax(t.pp * t.qq - t.pq * t.pq, sqrt(power(step)) / mesh.cell + 1e-300));
}

INLINE void move(double& p, double& q, Complex step, const Mesh& mesh) {
    if (mesh.spherical) {
        const Complex raised = cis(q) * Complex{1, step.im};
        p += atan2(step.re, raised.re);
        if (step.im != 0) q = atan2(raised.im, hypot(step.re, raised.re));
    } else {
        p += step.re;
    }
    p = clamp(p, mesh.p_low, mesh.p_high), q = clamp(q, mesh.q_low, mesh.q_high);
}

INLINE Peak climb(const Spectrum& spectrum, const Mesh& mesh, double noise, double p, double q) {
    double best = -infinity(), p_new = p, q_new = q;
    Complex step = {};
    for (int round = 0; round < 60; round++) {
        const Taylor t = expand(spectrum, mesh.spherical, p_new, q_new);
        const bool better = t.f >= best - noise;
        if (better) p = p_new, q = q_new, best = t.f;
        step = better ? newton_step(t, p, q, mesh) : step * 0.3;
        move(p_new = p, q_new = q, step, mesh);
        if (!(power(step) > 1e-12)) break;
    }
    if (!mesh.spherical) return {best, p_new, 0, 0};
    const Complex az = cis(p_new), el = cis(q_new);
    return {best, el.re * az.re, el.re * az.im, el.im};
}

INLINE bool known(Peak peak, Column<Peak> found, int count, double cell) {
    for (int k = 0; k < count; k++) {
        const Peak other = found[k];
        if (fabs(peak.x - other.x) + fabs(peak.y - other.y) + fabs(peak.z - other.z) < 0.25 * cell)
            return true;
    }
    return false;
}

// heights is [grid points, batch], and room is [count + candidates, batch].
extern "C" __global__ void peaks(Index batch, const Complex* weights, Index terms,
                                 const double* baselines, const double* slack, const Mesh* meshes,
                                 const double* heights, Index count, Index candidates,
                                 Peak* room, double* out) {
    const Index b = thread_index();
    if (b >= batch) return;
    const Mesh mesh = *meshes;
    const Spectrum spectrum{weights + b * terms, baselines, (int)terms};
    const Column<Peak> found{room + b, batch}, ranked = found.from(count);

    double total = 0, rise = 0;
    for (int n = 0; n < terms; n++) {
        const double size = sqrt(power(spectrum.weights[n]));
        total += size, rise += size * slack[n];
    }
    for (int slot = 0; slot < count + candidates; slot++)
        found[slot] = {-infinity(), not_a_number(), not_a_number(), not_a_number()};
    if (total > 1e-12) local_maxima({heights + b, batch}, mesh, ranked, candidates);
    for (int slot = 0; slot < candidates; slot++) {
        const Peak start = ranked[slot];
        if (!(start.height + rise > found[count - 1].height)) break;
        const Peak peak = climb(spectrum, mesh, 1e-13 * total, start.x, start.y);
        if (!known(peak, found, count, mesh.cell)) insert(found, count, peak);
    }
    for (int k = 0; k < count; k++) {
        double* u = out + 3 * (b * count + k);
        u[0] = found[k].x, u[1] = found[k].y, u[2] = found[k].z;
    }
}
