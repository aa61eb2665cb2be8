"""Every spot in a whole image that is darker or brighter than its surround, measured to a fraction of a pixel.

Rows a third of the smallest diameter apart are scanned for valleys. Each valley that is closed on all four
sides is flooded to half its depth, and only those pixels and a narrow ring are read in full.
The kernels see `pixel ^ flip`, in which a spot is always dark.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

Image = NDArray[np.uint8]

# Layers of pixels around a flooded spot: the blurred edge, then the ring that gives the surround's level.
_EDGE, _RING = 2, 4
# Coverage within this share of empty or full counts as such, so that noise and texture there weigh nothing.
_CLIP = 0.1


class Spot(NamedTuple):
    x: float
    y: float
    diameter: float  # of the circle with the same area
    aspect: float  # short axis over long axis
    roughness: float  # RMS distance of the outline from the ellipse with the same moments, in pixels
    clearance: float  # pixels between the spot and the edge of the image
    level: float  # the grey level of the outline

    @property
    def cut_off(self) -> bool:
        return self.clearance < _RING

    def window(self, image: Image, scale: float = 1.3) -> tuple[Image, tuple[int, int]]:
        """The part of `image` within `scale` times the spot's long axis, and its top left corner."""
        reach = scale * self.diameter / math.sqrt(self.aspect) / 2 + 2
        left, top = max(int(self.x - reach), 0), max(int(self.y - reach), 0)
        return image[top : int(self.y + reach) + 1, left : int(self.x + reach) + 1], (left, top)


def find_spots(image: Image, bright: bool, smallest: float, largest: float, contrast: float) -> list[Spot]:
    """The spots of about the given diameters, and smaller ones that the image's edge cuts."""
    stride = int(smallest / 3)
    longest = min(int(1.6 * largest), max(image.shape))
    side = 2 * (longest + _RING + 1) + 1
    marks = np.zeros(side * side, np.uint8)
    queue = np.empty(((longest + 2 * _RING + 3) ** 2, 2), np.int64)
    flooded = np.full((image.shape[0] // stride + 1, image.shape[1] // min(stride, 4) + 1), 255, np.uint8)
    rows = _scan(image, 255 * bright, stride, smallest, longest, int(contrast), flooded, marks, queue)
    return [Spot(*row) for row in rows]


@njit(cache=True, inline="always")
def _walk(image, flip, x, y, dx, dy, longest, contrast):  # type: ignore[no-untyped-def]
    """From (x, y) to the wall: its distance, the level behind it, and the lowest level on the way.

    The level behind the image's edge is 255, and 0 if no wall comes within `longest`.
    """
    low = image[y, x] ^ flip
    wall = behind = 0
    for distance in range(1, longest):
        x, y = x + dx, y + dy
        if not (0 <= x < image.shape[1] and 0 <= y < image.shape[0]):
            return wall or distance, 255, low
        value = image[y, x] ^ flip
        if wall:
            if value <= behind + (behind - low) // 16:
                return wall, max(value, behind), low
            behind = value
        elif value >= low + contrast:
            wall, behind = distance, value
        else:
            low = min(low, value)
    return longest, 0, low


@njit(cache=True)
def _scan(image, flip, stride, smallest, longest, contrast, flooded, marks, queue):  # type: ignore[no-untyped-def]
    """`flooded` holds, for each scanned pixel, the lowest level to which it has been flooded."""
    height, width = image.shape
    step = min(stride, 4)
    side = 2 * (longest + _RING + 1) + 1
    spots = []
    for y in range(stride // 2, height, stride):
        row = image[y]
        x = 0
        while x < width:
            # Down to the floor of the next valley, until its far wall; then on until the next drop.
            low, seed = 255, x
            while x < width:
                value = row[np.uint64(x)] ^ flip
                if value < low:
                    low, seed = value, x
                elif value >= low + contrast:
                    break
                x += step
            high = low
            while x < width:
                value = row[np.uint64(x)] ^ flip
                if value > high:
                    high = value
                elif value <= high - contrast:
                    break
                x += step

            surround, across = 255, 0
            for way in range(4):
                dx, dy = (0, 0, 1, -1)[way], (1, -1, 0, 0)[way]
                wall, behind, floor = _walk(image, flip, seed, y, dx, dy, longest, contrast)
                surround, low, across = min(surround, behind), min(low, floor), across + wall
                if surround < low + contrast:
                    break
            level = (low + surround) // 2
            if surround < low + contrast or across < smallest or row[seed] ^ flip >= level:
                continue
            if flooded[y // stride, seed // step] <= level + (surround - low) // 4:
                continue

            origin = (longest + _RING + 1) * (side + 1) - y * side - seed
            area, count, clearance = _flood(image, flip, seed, y, level, longest, marks, origin, side, queue)
            if count > area and (clearance == 0 or area > 0.2 * smallest**2):
                spot = _measure(image, flip, level, clearance, marks, origin, side, queue, area, count)
                if spot[2] > 0:
                    spots.append(spot)
            for i in range(count):
                u, v = queue[i, 0], queue[i, 1]
                marks[origin + v * side + u] = 0
                if i < area and np.uint32(v) % np.uint32(stride) == stride // 2:
                    flooded[v // stride, u // step] = level
    return spots


@njit(cache=True)
def _flood(image, flip, x, y, level, longest, marks, origin, side, queue):  # type: ignore[no-untyped-def]
    """Queue the pixels below `level` that touch (x, y), marked 1, then layers around them, marked 2 and up.

    Returns the area, the number queued, and the clearance. A spot that is too long gets no layers.
    """
    height, width = image.shape
    queue[0, 0], queue[0, 1] = x, y
    marks[origin + y * side + x] = 1
    left, right, top, bottom = x, x, y, y
    done, count = 0, 1
    while done < count:
        x, y = queue[done, 0], queue[done, 1]
        done += 1
        left, right, top, bottom = min(left, x), max(right, x), min(top, y), max(bottom, y)
        if max(right - left, bottom - top) >= longest:
            return count, count, 0
        for u, v in ((x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)):
            at = origin + v * side + u
            if 0 <= u < width and 0 <= v < height and not marks[at] and image[v, u] ^ flip < level:
                marks[at] = 1
                queue[count, 0], queue[count, 1] = u, v
                count += 1
    area, done = count, 0
    while done < count:
        x, y = queue[done, 0], queue[done, 1]
        done += 1
        at = origin + y * side + x
        layer = marks[at]
        if layer > _RING:
            break
        if marks[at - 1] and marks[at + 1] and marks[at - side] and marks[at + side] and layer == 1:
            continue
        for v in range(max(y - 1, 0), min(y + 2, height)):
            for u in range(max(x - 1, 0), min(x + 2, width)):
                if not marks[origin + v * side + u]:
                    marks[origin + v * side + u] = layer + 1
                    queue[count, 0], queue[count, 1] = u, v
                    count += 1
    return area, count, min(left, top, width - 1 - right, height - 1 - bottom)


@njit(cache=True, error_model="numpy")
def _measure(image, flip, level, clearance, marks, origin, side, queue, area, count):  # type: ignore[no-untyped-def]
    """The fields of `Spot`, from each pixel's coverage. The diameter is NaN where levels cannot be had."""
    x0, y0 = queue[0, 0], queue[0, 1]
    depth = 3 if area > 200 else 2 if area > 50 else 1

    # The levels of the core and of the ring. Light multiplies both, so the brighter one shows its slope best.
    dim = dim_count = n = sx = sy = sxx = sxy = syy = sv = svx = svy = 0.0
    for i in range(count):
        u, v = queue[i, 0], queue[i, 1]
        at = origin + v * side + u
        if i < area:
            rows = depth * side
            if marks[at - depth] * marks[at + depth] * marks[at - rows] * marks[at + rows] != 1:
                continue
        elif marks[at] <= _EDGE + 1 or image[v, u] ^ flip < level:
            continue
        value, x, y = float(image[v, u]), float(u - x0), float(v - y0)
        if (i < area) == (flip > 0):
            n, sx, sy, sxx, sxy, syy = n + 1, sx + x, sy + y, sxx + x * x, sxy + x * y, syy + y * y
            sv, svx, svy = sv + value, svx + value * x, svy + value * y
        else:
            dim, dim_count = dim + value, dim_count + 1
    dim, lit, mx, my = dim / dim_count, sv / n, sx / n, sy / n
    sxx, sxy, syy = sxx - sx * mx + 1, sxy - sx * my, syy - sy * my + 1
    svx, svy, scale = svx - sv * mx, svy - sv * my, lit * (sxx * syy - sxy * sxy)
    slope_x, slope_y = (syy * svx - sxy * svy) / scale, (sxx * svy - sxy * svx) / scale
    middle, span = (lit + dim) / 2, (lit - dim if flip else dim - lit) * (1 - 2 * _CLIP)

    n = sx = sy = sxx = sxy = syy = 0.0
    for i in range(count):
        u, v = queue[i, 0], queue[i, 1]
        if marks[origin + v * side + u] > _EDGE + 1:
            break
        x, y = float(u - x0), float(v - y0)
        light = 1 + slope_x * (x - mx) + slope_y * (y - my)
        cover = min(max(0.5 + (image[v, u] / light - middle) / span, 0.0), 1.0)
        n, sx, sy = n + cover, sx + cover * x, sy + cover * y
        sxx, sxy, syy = sxx + cover * x * x, sxy + cover * x * y, syy + cover * y * y
    cx, cy = sx / n, sy / n
    sxx, sxy, syy = sxx / n - cx * cx, sxy / n - cx * cy, syy / n - cy * cy
    split = math.sqrt((sxx - syy) ** 2 + 4 * sxy * sxy)
    aspect = math.sqrt((sxx + syy - split) / (sxx + syy + split))

    # The outline, where the level is crossed between two pixels, in the metric that makes the ellipse a circle.
    points = radii = squares = 0.0
    for i in range(area):
        u, v = queue[i, 0], queue[i, 1]
        for du, dv in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            if marks[origin + (v + dv) * side + u + du] == 2:
                inner = image[v, u] ^ flip
                share = (level - inner) / ((image[v + dv, u + du] ^ flip) - inner)
                x, y = u - x0 - cx + share * du, v - y0 - cy + share * dv
                square = syy * x * x - 2 * sxy * x * y + sxx * y * y
                points, radii, squares = points + 1, radii + math.sqrt(square), squares + square
    radius = math.sqrt(n / math.pi) if aspect > 0 else math.nan
    roughness = radius * math.sqrt(max(squares * points / (radii * radii) - 1, 0.0))
    return x0 + cx, y0 + cy, 2 * radius, aspect, roughness, float(clearance), middle
