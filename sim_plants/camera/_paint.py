"""Kernels that paint flat shapes through a lens into (rows, columns, channels), and add sensor noise."""

import math
from typing import Any

import numpy as np
from numba import njit

from ._lens import Lens, project

# A shape is a row (kind, x, y, half length, half width, angle, blue, green, red) on its plane, in metres.
# DISC and BOX cover what is behind them with their reflectance. INK is a box that adds to it, so that
# neighbours join without a seam.
DISC, BOX, INK = 0.0, 1.0, 2.0

# A straight edge under a Gaussian blur, out to `_TAIL` standard deviations on either side.
_TAIL, _STEPS = 3.5, 256
_EDGE = np.array([(1 + math.erf(z / math.sqrt(2))) / 2 for z in np.arange(-_TAIL, _TAIL + 0.01, 1 / _STEPS)])


@njit(cache=True, inline="always")
def _cover(depth: float) -> float:
    if depth <= -_TAIL:
        return 0.0
    return 1.0 if depth >= _TAIL else _EDGE[np.uint32((depth + _TAIL) * _STEPS + 0.5)]


@njit(cache=True, error_model="numpy")
def paint(
    image: Any,
    light: Any,
    rays: Any,
    lens: Lens,
    to_ray: Any,
    to_plane: Any,
    shapes: Any,
    blur: float,
    shift_u: float,
    shift_v: float,
) -> None:
    """Paint the shapes of one plane, moved by `shift` pixels. `to_ray` and `to_plane` are homographies."""
    height, width, channels = image.shape
    px, py, p0 = to_plane[0, 0], to_plane[0, 1], to_plane[0, 2]
    qx, qy, q0 = to_plane[1, 0], to_plane[1, 1], to_plane[1, 2]
    wx, wy, w0 = to_plane[2, 0], to_plane[2, 1], to_plane[2, 2]
    # Of one row's pixels: their place in the shape's own axes, and how many blurs inside its edge they lie.
    along, across, depth = np.empty(width), np.empty(width), np.empty(width)
    for shape in shapes:
        kind, x0, y0, length, breadth = shape[0], shape[1], shape[2], shape[3], shape[4]
        cos, sin = math.cos(shape[5]), math.sin(shape[5])

        # Nine points of the shape give its bounds in the image, and pixels per metre along and across it.
        left = top = nearest = math.inf
        right = bottom = -math.inf
        ua = va = ub = vb = 0.0
        for point in range(9):
            i, j = point // 3 - 1, point % 3 - 1
            x, y = x0 + i * length * cos - j * breadth * sin, y0 + i * length * sin + j * breadth * cos
            z = to_ray[2, 0] * x + to_ray[2, 1] * y + to_ray[2, 2]
            u, v = project(
                lens,
                (to_ray[0, 0] * x + to_ray[0, 1] * y + to_ray[0, 2]) / z,
                (to_ray[1, 0] * x + to_ray[1, 1] * y + to_ray[1, 2]) / z,
            )
            left, right, top, bottom = min(left, u), max(right, u), min(top, v), max(bottom, v)
            ua, va = ua + i * u / (6 * length), va + i * v / (6 * length)
            ub, vb = ub + j * u / (6 * breadth), vb + j * v / (6 * breadth)
            nearest = min(nearest, z)
        pad = _TAIL * blur + abs(shift_u) + abs(shift_v) + 1
        left, right = max(left - pad, 0.0), min(right + pad, float(width))
        top, bottom = max(top - pad, 0.0), min(bottom + pad, float(height))
        if nearest < 0.01 or left >= right or top >= bottom:
            continue
        scale = ua * vb - ub * va
        au, av, bu, bv = vb / scale, -ub / scale, -va / scale, ua / scale
        a0 = x0 * cos + y0 * sin + au * shift_u + av * shift_v
        b0 = y0 * cos - x0 * sin + bu * shift_u + bv * shift_v
        sharp_a, sharp_b = 1 / (blur * math.hypot(au, av)), 1 / (blur * math.hypot(bu, bv))

        # All but the last loop over a row are free of branches, so they do several pixels at once.
        first, last = np.uint32(left), np.uint32(right)
        for row in range(np.uint32(top), np.uint32(bottom)):
            for column in range(first, last):
                x, y = rays[0, row, column], rays[1, row, column]
                w = 1 / (wx * x + wy * y + w0)
                p, q = (px * x + py * y + p0) * w, (qx * x + qy * y + q0) * w
                along[column], across[column] = p * cos + q * sin - a0, q * cos - p * sin - b0
            if kind == DISC:
                for column in range(first, last):
                    a, b = along[column], across[column]
                    r, gu, gv = math.sqrt(a * a + b * b), a * au + b * bu, a * av + b * bv
                    depth[column] = ((length - r) * r + 1e-18) / (blur * math.sqrt(gu * gu + gv * gv) + 1e-19)
            else:
                for column in range(first, last):
                    inside = (length - abs(along[column])) * sharp_a
                    depth[column] = min(inside, (breadth - abs(across[column])) * sharp_b)
            for column in range(first, last):
                if depth[column] <= -_TAIL:
                    continue
                if kind == DISC or depth[column] >= _TAIL:
                    cover = _cover(depth[column])
                else:
                    a, b = abs(along[column]), abs(across[column])
                    cover = _cover((breadth - b) * sharp_b) - _cover((-breadth - b) * sharp_b)
                    cover *= _cover((length - a) * sharp_a) - _cover((-length - a) * sharp_a)
                for channel in range(channels):
                    old = float(image[row, column, channel])
                    change = light[row, column] * shape[6 + channel] - (0.0 if kind == INK else old)
                    image[row, column, channel] = np.uint8(min(max(old + cover * change + 0.5, 0.0), 255.0))


@njit(cache=True)
def add_noise(clean: Any, pool: Any, starts: Any, noisy: Any) -> None:
    """Add to each row its own stretch of `pool`."""
    for i in range(len(clean)):
        row, noise, out = clean[i], pool[starts[i] :], noisy[i]
        for j in range(len(row)):
            out[j] = min(max(np.int16(row[j] + noise[j]), np.int16(0)), np.int16(255))
