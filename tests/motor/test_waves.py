"""Reading the pitch of cogging from fitted terms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.control.feedforward._terms import CELLS, SWELLING, TABLE_CELLS, WAVES, Terms
from bench.control.feedforward._waves import pitch_of

TRAVEL = 0.4


def terms_with(pitch, waves=0.0, swell=0.0, table=0.0):
    """One sine, with so many newtons of it in each of the three terms that can carry it."""
    numbers, own, swells = np.zeros(WAVES), np.zeros((WAVES, 2)), np.zeros((SWELLING, CELLS + 3, 2))
    numbers[0], own[0, 0], swells[0, :, 0] = 2 * np.pi / pitch, waves, swell
    knots = (np.arange(TABLE_CELLS + 3) - 1) * TRAVEL / TABLE_CELLS - TRAVEL / 2
    fields = {"wavenumbers": numbers, "waves": own, "swell": swells, "table_cells": TABLE_CELLS}
    return Terms(
        cycle=1e-3,
        clamp=400,
        top_speed=1,
        span=(0, TRAVEL),
        table=30 + table * np.sin(numbers[0] * knots),
        **fields,
    )


@given(st.floats(0.006, 0.06), st.sampled_from(["waves", "swell", "table"]))
def test_the_pitch_is_found_whichever_term_carries_the_wave(pitch, carrier):
    assert pitch_of(terms_with(pitch, **{carrier: 5.0})) == pytest.approx(pitch)


@given(st.floats(0.006, 0.06))
def test_terms_that_cancel_are_no_cogging(pitch):
    assert np.isnan(pitch_of(terms_with(pitch, waves=5.0, swell=-5.0)))


@given(st.floats(0.01, 0.06), st.sampled_from([-1.3, 1.1]))
def test_a_wavenumber_that_the_table_makes_up_for_does_not_set_the_pitch(pitch, periods_off):
    terms = terms_with(pitch, table=5.0)
    numbers = terms["wavenumbers"]
    numbers[0] += periods_off * 2 * np.pi / TRAVEL
    assert pitch_of(terms | {"wavenumbers": numbers}) == pytest.approx(pitch, rel=0.005)
