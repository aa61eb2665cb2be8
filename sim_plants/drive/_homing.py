"""The drive's search for its datum."""

import math

# The direction of the limit switch that a method looks for, and that in which it looks for an index pulse.
METHODS = {1: (-1, 1), 2: (1, -1), 17: (-1, 0), 18: (1, 0), 33: (0, -1), 34: (0, 1), 35: (0, 0), 37: (0, 0)}
_INDEX_COUNTS = 200_000
_SETTLE_S = 0.05


class Homing:
    """Runs to a switch, if the method has one, then creeps to the datum."""

    def __init__(
        self,
        method: int,
        start: float,
        count: float,
        switches: tuple[float, float],
        speeds: tuple[float, float],
        acceleration: float,
    ) -> None:
        self._towards, index = (way * math.copysign(1, count) for way in METHODS[method])
        self._switch = switches[self._towards > 0] if self._towards else start
        self._speeds, self._acceleration = speeds, acceleration
        self._settled = 0.0
        self.datum = self._switch
        if index and math.isfinite(self.datum):
            pitch = _INDEX_COUNTS * abs(count)
            self.datum = index * (math.floor(index * self._switch / pitch + 1e-6) + 1) * pitch

    @property
    def done(self) -> bool:
        return self._settled >= _SETTLE_S

    def speed(self, demand: float, speed: float, true_position: float, cycle: float) -> float:
        """The speed for the next cycle."""
        if self._towards and (true_position - self._switch) * self._towards >= 0:
            self._towards = 0
        if self._towards:
            wanted = self._towards * self._speeds[0]
        else:
            distance = self.datum - demand
            fastest = min(
                self._speeds[1], math.sqrt(self._acceleration * abs(distance)), abs(distance) / cycle
            )
            wanted = math.copysign(fastest, distance)
            self._settled += cycle * (abs(distance) < 1e-12)
        change = self._acceleration * cycle
        return min(max(wanted, speed - change), speed + change)
