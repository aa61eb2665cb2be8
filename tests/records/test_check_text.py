"""How a check reads in the summary and the report."""

import math

from bench.records import Check


def test_a_zero_takes_the_unit_of_its_resolution():
    assert Check("overshoot", 0.0, "m", True, resolution=2e-7).value_text == "0 um"
    assert Check("overshoot", 0.0, "m", True).value_text == "0 m"


def test_a_phase_margin_is_in_degrees_and_other_angles_are_not():
    check = Check("unaided_phase_margin", math.pi / 3, "rad", True, lower=math.pi / 4)
    assert (check.value_text, check.bound_text) == ("60 deg", ">= 45 deg")
    assert Check("rms_tracking_error", 0.5, "rad", True).value_text == "0.5 rad"
