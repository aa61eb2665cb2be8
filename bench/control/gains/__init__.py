"""A feed-forward as the settings that a drive can load: a few gains and a cogging table."""

from ._cogging import CoggingTable, Harmonics
from ._fit import gains_of
from ._gains import ENTRIES, FORCE_SETTINGS, SETTINGS, Gains, unit_text, with_error
from ._regression import Regression, regress, rms

__all__ = [
    "ENTRIES",
    "FORCE_SETTINGS",
    "SETTINGS",
    "CoggingTable",
    "Gains",
    "Harmonics",
    "Regression",
    "gains_of",
    "regress",
    "rms",
    "unit_text",
    "with_error",
]
