"""One compiled step of the motor. State and constants share one flat array, which keeps a call cheap."""

import math

from numba import njit

from bench.signals import Array

TICK = 1 / 8000
MAGNETS = 256
NOISE_SAMPLES = 4096
FRICTION_SPEED = 0.002
STRIBECK_SPEED = 0.01

# fmt: off
(
    X, V, ACCELERATION, FORCE, BRISTLE, TARGET, ERROR, SLOPE, INTEGRAL, FLEX,
    SCALE, MASS, KP, KD, KI, PEAK, COUNT, ENCODER_GAIN, ENCODER_SHIFT, LOWER, UPPER, BLOCKED, BRAKE,
    PITCH, MAGNET_COUNT, RIPPLE, CABLE, GRAVITY,
    COULOMB, VARIATION, STRIBECK, VISCOUS, FRICTION_WAVE, FRICTION_PHASE, BRISTLE_STIFFNESS, BRISTLE_DAMPING,
    COGGING,  # sine and cosine weights of three harmonics
) = range(37)
# fmt: on
MODE_STATE = COGGING + 6  # deflection and its rate, for three modes
MODE_MATRIX = MODE_STATE + 6  # each mode's 2 x 3 update over one tick
STRENGTH = MODE_MATRIX + 18
NOISE = STRENGTH + MAGNETS
SIZE = NOISE + NOISE_SAMPLES

_DERIVATIVE = 1 - math.exp(-2 * math.pi * 450 * TICK)
_CURRENT = 1 - math.exp(-TICK / 3e-4)
_CURRENT_MEAN = 1 - _CURRENT * 3e-4 / TICK


@njit(cache=True, fastmath=True)
def advance(
    s: Array, duration: float, target: float, offset: float, limit: float, noise: int
) -> tuple[float, float]:
    """Run for `duration`; return the encoder's position and the force. A negative `noise` is power off."""
    scale, count, powered = s[SCALE], s[COUNT], noise >= 0
    ticks = max(1, int(duration / TICK + 0.5))
    rise = (target * scale - s[TARGET]) / ticks
    offset, limit = offset / scale, min(limit / scale, s[PEAK])
    disturbance = s[NOISE + noise] if powered else 0.0
    x, v, a, force, flex = s[X], s[V], s[ACCELERATION], s[FORCE], s[FLEX]
    per_mass, per_pitch, per_count, magnets = 1 / s[MASS], 1 / s[PITCH], 1 / count, int(s[MAGNET_COUNT])

    for tick in range(ticks):
        command = 0.0
        if powered:
            seen = math.floor((s[ENCODER_GAIN] * (x + flex) + s[ENCODER_SHIFT]) * per_count + 0.5) * count
            error = s[TARGET] + rise * tick - seen
            s[SLOPE] += _DERIVATIVE * ((error - s[ERROR]) / TICK - s[SLOPE])
            s[ERROR] = error
            wanted = s[KP] * error + s[KD] * s[SLOPE] + s[INTEGRAL] + offset
            command = min(max(wanted, -limit), limit)
            if command == wanted:
                s[INTEGRAL] += s[KI] * error * TICK
        thrust = force + _CURRENT_MEAN * (command - force)
        force += _CURRENT * (command - force)

        # Loads are taken half a tick ahead, which makes the step second-order accurate.
        xm, vm = x + 0.5 * TICK * v, v + 0.5 * TICK * a
        pitches = xm * per_pitch
        magnet = math.floor(pitches)
        u = pitches - magnet
        here, there = s[STRENGTH + magnet % magnets], s[STRENGTH + (magnet + 1) % magnets]
        sin1, cos1 = math.sin(2 * math.pi * u), math.cos(2 * math.pi * u)
        sin2, cos2 = 2 * sin1 * cos1, 1 - 2 * sin1 * sin1
        sin3, cos3 = sin2 * cos1 + cos2 * sin1, cos2 * cos1 - sin2 * sin1
        cogging = s[COGGING] * sin1 + s[COGGING + 1] * cos1 + s[COGGING + 2] * sin2
        cogging += s[COGGING + 3] * cos2 + s[COGGING + 4] * sin3 + s[COGGING + 5] * cos3
        cogging *= here + (there - here) * u * u * (3 - 2 * u)
        cable = s[CABLE] * (xm - 0.5 * (s[LOWER] + s[UPPER]))
        push = thrust * (1 + s[RIPPLE] * sin2) + disturbance - cogging - cable - s[GRAVITY]

        level = s[COULOMB] + s[VARIATION] * math.sin(s[FRICTION_WAVE] * xm + s[FRICTION_PHASE])
        slow = abs(vm) < 6 * STRIBECK_SPEED  # beyond, both curves are flat to the last digit
        if slow:
            level += s[STRIBECK] * math.exp(-((vm / STRIBECK_SPEED) ** 2))
        if s[BRISTLE_STIFFNESS] > 0:
            before, steady = s[BRISTLE], math.copysign(level / s[BRISTLE_STIFFNESS], vm)
            s[BRISTLE] = steady + (before - steady) * math.exp(-vm * TICK / steady)
            friction = s[BRISTLE_STIFFNESS] * 0.5 * (before + s[BRISTLE])
            friction += s[BRISTLE_DAMPING] * (s[BRISTLE] - before) / TICK
        else:
            friction = level * math.tanh(vm / FRICTION_SPEED) if slow else math.copysign(level, vm)
        net = push - friction - s[VISCOUS] * vm

        if not powered and abs(v) < 3 * FRICTION_SPEED and abs(push) <= level + s[BRAKE]:
            v = a = force = 0.0
            break
        new = v + TICK * net * per_mass
        new = math.copysign(max(abs(new) - TICK * s[BRAKE] * per_mass, 0.0), new)
        if s[BLOCKED] or (x <= s[LOWER] and new < 0) or (x >= s[UPPER] and new > 0):
            v = new = net = 0.0
            if not powered:
                a = force = 0.0
                break
        x = min(max(x + 0.5 * TICK * (v + new), s[LOWER]), s[UPPER])
        v, a = new, (new - v) / TICK

        flex = 0.0
        for mode in range(3):
            i, m = MODE_STATE + 2 * mode, MODE_MATRIX + 6 * mode
            q, rate = s[i], s[i + 1]
            s[i] = s[m] * q + s[m + 1] * rate + s[m + 2] * net
            s[i + 1] = s[m + 3] * q + s[m + 4] * rate + s[m + 5] * net
            flex += s[i]

    s[X], s[V], s[ACCELERATION], s[FORCE], s[FLEX] = x, v, a, force, flex
    s[TARGET] = target * scale
    seen = math.floor((s[ENCODER_GAIN] * (x + flex) + s[ENCODER_SHIFT]) * per_count + 0.5) * count
    return seen / scale, force * scale
