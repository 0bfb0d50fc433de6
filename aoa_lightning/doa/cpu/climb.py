"""Newton's method, from a grid point up to its peak of ``f(u) = Σ_l Re(c_l exp(2jπ b_l·u))``.

On the sphere, steps are taken in the tangent plane (east, north), so the zenith is no special case.
"""

from __future__ import annotations

import numpy as np

from aoa_lightning.doa.cpu.jit import helper
from aoa_lightning.doa.cpu.lanes import (
    Packs,
    any_lane,
    conj,
    imag,
    maximum,
    minimum,
    pack,
    pair,
    power,
    real,
    rint,
    sqrt,
    where,
)
from aoa_lightning.doa.grid import Mesh

_TAU = 2 * np.pi


@helper
def _cis(radians: Packs) -> Packs:
    """``exp(j x)``: a Taylor series for an eighth of the reduced angle, squared three times."""
    x = (radians - _TAU * rint(radians * (1 / _TAU))) * 0.125
    cosine, sine, square = pack(1.0), pack(1.0), x * x
    for n in range(12, 0, -2):
        cosine = 1.0 - square * (1 / (n * (n - 1))) * cosine
        sine = 1.0 - square * (1 / (n * (n + 1))) * sine
    z = pair(cosine, sine * x)
    for _ in range(3):
        z *= z
    return z


@helper
def _rough_angle(z: Packs) -> Packs:
    """Within 0.003, and exact near 0. Adding |z| halves the angle."""
    z += 1e-30j
    for _ in range(3):
        z += sqrt(power(z))
    t = imag(z) / real(z)
    return 8.0 * t * (1.0 - t * t * (1 / 3 - 0.2 * t * t))


@helper
def _taylor(c: Packs, baselines: np.ndarray, spherical: int, p: Packs, el: Packs) -> tuple:
    """f, its slopes along p and q, and its three second derivatives with their signs changed."""
    az = _cis(p)
    f = fp = fq = pp = pq = qq = pack(0.0)
    for n in range(len(baselines)):
        x, y, z = _TAU * baselines[n, 0], _TAU * baselines[n, 1], _TAU * baselines[n, 2]
        out = x * real(az) + y * imag(az)
        phase = out * real(el) + z * imag(el) if spherical else x * p
        east = y * real(az) - x * imag(az) if spherical else pack(x)
        term = pair(c[2 * n], c[2 * n + 1]) * _cis(phase)
        re, im = real(term), imag(term)
        f, fp, pp = f + re, fp - im * east, pp + re * east * east
        if spherical:
            north = z * real(el) - out * imag(el)
            fq, pp, pq = fq - im * north, pp - im * phase, pq + re * east * north
            qq += re * north * north - im * phase
    return f, fp, fq, pp, pq, qq


@helper
def _newton_step(taylor: tuple, p: Packs, q: Packs, el: Packs, mesh: Mesh) -> Packs:
    """East + j north: uphill, at most one cell long, and along any limit that blocks the way."""
    _, fp, fq, pp, pq, qq = taylor
    p_held = ((p <= mesh.p_low) & (fp <= 0.0)) | ((p >= mesh.p_high) & (fp >= 0.0))
    q_held = ((q <= mesh.q_low) & (fq <= 0.0)) | ((q >= mesh.q_high) & (fq >= 0.0))
    pp -= where(q_held, fq * imag(el) / real(el), 0.0)  # a parallel is curved
    fp, pp = where(p_held, 0.0, fp), where(p_held, 1.0, pp)
    fq, qq, pq = where(q_held, 0.0, fq), where(q_held, 1.0, qq), where(p_held | q_held, 0.0, pq)
    spread = sqrt((pp - qq) * (pp - qq) + 4.0 * pq * pq)
    lift = maximum(spread - pp - qq, 0.0) + 1e-14 * (abs(pp) + abs(qq))
    pp, qq = pp + lift, qq + lift
    step = pair(qq * fp - pq * fq, pp * fq - pq * fp)
    return step / maximum(pp * qq - pq * pq, sqrt(power(step)) / mesh.cell + 1e-300)


@helper
def _move(p: Packs, q: Packs, step: Packs, mesh: Mesh) -> tuple[Packs, Packs]:
    if mesh.spherical:
        el = _cis(q)
        raised = el * pair(1.0, imag(step))
        level = pair(real(raised), real(step))
        rise = _rough_angle(pair(sqrt(power(level)), imag(raised)) * conj(el))
        p, q = p + _rough_angle(level), q + where(abs(imag(step)) > 0.0, rise, 0.0)
    else:
        p += real(step)
    p = minimum(maximum(p, mesh.p_low), mesh.p_high)
    return p, minimum(maximum(q, mesh.q_low), mesh.q_high)


@helper
def climb(c: Packs, baselines: np.ndarray, mesh: Mesh, noise: Packs, entry: Packs) -> None:
    """Turn an entry (height, p, q) into the nearby peak's (height, u)."""
    p, q, best, step = entry[1], entry[2], pack(-np.inf), pack(0j)
    moving, p_new, q_new = entry[0] > -np.inf, p, q
    for _ in range(60):
        el = _cis(q_new)
        taylor = _taylor(c, baselines, mesh.spherical, p_new, el)
        better = moving & (taylor[0] >= best - noise)
        p, q = where(better, p_new, p), where(better, q_new, q)
        best, retreat = where(better, taylor[0], best), step * where(moving, 0.3, 1.0)
        step = where(better, _newton_step(taylor, p, q, el, mesh), retreat)
        p_new, q_new = _move(p, q, step, mesh)
        moving &= power(step) > 1e-12
        if not any_lane(moving):
            break
    entry[0], entry[1], entry[2], entry[3] = best, p_new, pack(0.0), pack(0.0)
    if mesh.spherical:
        az, el = _cis(p_new), _cis(q_new)
        entry[1], entry[2], entry[3] = real(el) * real(az), real(el) * imag(az), imag(el)
