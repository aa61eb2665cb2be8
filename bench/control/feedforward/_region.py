"""Where training went, beyond which a learner's force fades."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench.signals import Array

from ._law import ahead, compiled

_NODES = 33
_FADE = 0.05  # of the trained range


def _without_notches(edge: Array) -> Array:
    """A speed reached on both sides of a stretch counts there too: only late cycles left it without samples."""
    return np.minimum(np.maximum.accumulate(edge), np.maximum.accumulate(edge[::-1])[::-1])


@dataclass(frozen=True)
class Region:
    """The lowest and highest trained velocity at evenly spaced positions."""

    position: Array
    lowest: Array
    highest: Array
    position_fade: float  # how far outside the learnt force has faded to nothing
    velocity_fade: float

    @classmethod
    def around(cls, position: Array, velocity: Array) -> "Region":
        """The region that samples at these positions and velocities cover."""
        nodes = np.linspace(position.min(), position.max(), _NODES)
        cell = np.clip(np.searchsorted(nodes, position) - 1, 0, _NODES - 2)
        lowest, highest = np.zeros((2, _NODES))
        for node in (cell, cell + 1):
            np.minimum.at(lowest, node, velocity)
            np.maximum.at(highest, node, velocity)
        lowest, highest = -_without_notches(-lowest), _without_notches(highest)
        return cls(nodes, lowest, highest, _FADE * float(np.ptp(nodes)), _FADE * float(np.ptp(velocity)))

    @cached_property
    def packed(self) -> Array:
        """For `locate`: rows of the ends, the fades, and the velocities at each node."""
        head = np.array([self.position[[0, -1]], [self.position_fade, self.velocity_fade]])
        return np.ascontiguousarray(np.vstack([head, np.column_stack([self.lowest, self.highest])]))

    def nearest(self, position: Array, velocity: Array) -> tuple[Array, Array, Array]:
        """The nearest trained state, and the share of its force that is still to be trusted."""
        motion = np.array(np.broadcast_arrays(position, velocity, 0.0, 0.0), dtype=float)
        states, share = locate_all(self.packed, 0.0, 0.0, motion)
        return states[:, 0], states[:, 1], share


@compiled
def locate(
    region: Array, delay: float, wrap: float, x: float, v: float, a: float, j: float, state: Array
) -> float:
    """Write the trained state nearest to the one `delay` ahead. Returns the share of its force to trust."""
    x, v, a = ahead(x, v, a, j, delay)
    x = x % wrap if wrap else x
    first, last, cells = region[0, 0], region[0, 1], len(region) - 3
    state[0] = min(max(x, first), last)
    along = (state[0] - first) / (last - first) * cells
    cell = min(int(along), cells - 1)
    here, beyond, along = cell + 2, cell + 3, along - cell
    lowest = region[here, 0] + along * (region[beyond, 0] - region[here, 0])
    highest = region[here, 1] + along * (region[beyond, 1] - region[here, 1])
    state[1], state[2] = min(max(v, lowest), highest), a
    return max(1 - abs(x - state[0]) / region[1, 0], 0.0) * max(1 - abs(v - state[1]) / region[1, 1], 0.0)


@compiled
def locate_all(region: Array, delay: float, wrap: float, motion: Array) -> tuple[Array, Array]:
    states, share = np.empty((motion.shape[1], 3)), np.empty(motion.shape[1])
    for k in range(len(share)):
        share[k] = locate(
            region, delay, wrap, motion[0, k], motion[1, k], motion[2, k], motion[3, k], states[k]
        )
    return states, share
