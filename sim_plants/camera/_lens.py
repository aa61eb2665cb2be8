"""A pinhole with Brown-Conrady distortion, behind a wavy window."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray
from scipy.interpolate import RectBivariateSpline

from bench.errors import RigFileError


class Lens(NamedTuple):
    focal: float
    cx: float
    cy: float
    k1: float
    k2: float
    p1: float
    p2: float
    warp: float
    warp_period: float


@register_jitable
def project(lens: Lens, x: Any, y: Any) -> tuple[Any, Any]:
    """The pixel that the ray (x, y, 1) lands on. Takes numbers or arrays."""
    r2 = x * x + y * y
    radial = 1 + r2 * (lens.k1 + r2 * lens.k2)
    u = lens.cx + lens.focal * (x * radial + 2 * lens.p1 * x * y + lens.p2 * (r2 + 2 * x * x))
    v = lens.cy + lens.focal * (y * radial + 2 * lens.p2 * x * y + lens.p1 * (r2 + 2 * y * y))
    wave = 2 * math.pi / lens.warp_period
    return (
        u + lens.warp * np.sin(wave * (0.6 * u + 0.8 * v) + 0.5),
        v + lens.warp * np.sin(wave * (0.8 * u - 0.6 * v) + 2.0),
    )


@lru_cache(maxsize=4)
def pixel_rays(lens: Lens, width: int, height: int) -> NDArray[np.float32]:
    """The rays of all pixels, as an image of x and one of y: Newton's method on a grid, and splines between."""
    columns, rows = np.linspace(0, width - 1, 129), np.linspace(0, height - 1, 97)
    u, v = np.meshgrid(columns, rows)
    x, y, h = (u - lens.cx) / lens.focal, (v - lens.cy) / lens.focal, 1e-6
    for _ in range(30):
        here = np.array(project(lens, x, y))
        du, dv = u - here[0], v - here[1]
        (a, c), (b, d) = (project(lens, x + h, y) - here) / h, (project(lens, x, y + h) - here) / h
        scale = a * d - b * c
        if np.hypot(du, dv).max() < 1e-6 and min(scale.min(), a.min()) > 0:
            grid = np.arange(height), np.arange(width)
            return np.array([RectBivariateSpline(rows, columns, z)(*grid) for z in (x, y)], np.float32)
        x, y = x + (d * du - b * dv) / scale, y + (a * dv - c * du) / scale
    raise RigFileError("plant.cameras: this lens folds the image over; reduce k1, k2 or warp_px")
