"""A Drive that steps the simulated motor with no wire between, and can be given quirks that no stand-in has."""

from contextlib import contextmanager

import numpy as np

from bench.devices import Axis, Trial
from sim_plants._world import World
from sim_plants.motor import Motor


class DirectDrive:
    name = "drive"

    def __init__(self, seed=0, cycle=1e-3, late_force=0, own_mass=0.0, **motor):
        """The force offset acts `late_force` cycles late; the drive adds `own_mass` times acceleration."""
        self.world = World({"motor": motor}, seed, realtime=False)
        self.motor, self.clock = self.world.add("motor", Motor), self.world.clock
        self.axis = Axis(-0.05, 0.45, 0.5, 5.0, 500.0, cycle)
        self.late_force, self.own_mass, self.energised = late_force, own_mass, False

    def position(self):
        return self.motor.position

    @contextmanager
    def enabled(self):
        self.motor.hold_here()
        self.energised = True
        try:
            yield self
        finally:
            self.energised = False

    def follow(self, reference, feedforward=None):
        cycle, count = self.axis.cycle, len(reference.position)
        sent = np.round(2 * feedforward(reference)) / 2 if feedforward else np.zeros(count)
        start = reference.position[0]
        way = np.linspace(self.position(), start, int(abs(self.position() - start) / 0.2 / cycle) + 1)
        lead = np.append(way, np.full(round(0.5 / cycle), start))
        offset = np.pad(sent, (len(lead) + self.late_force, 0), mode="edge")[: len(lead) + count]
        total = offset + self.own_mass * np.pad(reference.acceleration, (len(lead), 0))
        commands = zip(np.append(lead, reference.position).tolist(), total.tolist(), strict=True)
        position, force = np.array([self.motor.step(cycle, *command, 1000.0) for command in commands]).T
        self.clock.sleep(len(total) * cycle)
        feedback = np.round(2 * force[-count:]) / 2 - sent
        return Trial(
            self.axis, reference, position[-count:], sent, feedback, np.ones(count, bool), np.zeros(count)
        )
