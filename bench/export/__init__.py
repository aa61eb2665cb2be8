"""Models for firmware: C99 source, lookup tables and drive settings, which the bench can load back and verify."""

from ._c import c_source
from ._files import export
from ._frozen import load_feedforward
from ._gains_file import GAINS, GAINS_FILES, describe_gains, write_gains
from ._gains_reader import load_gains
from ._playback import PLAYBACK, length_factor, write_moves, write_playback
from ._table_file import load_table
from ._units import DriveUnits

__all__ = [
    "GAINS",
    "GAINS_FILES",
    "PLAYBACK",
    "DriveUnits",
    "c_source",
    "describe_gains",
    "export",
    "length_factor",
    "load_feedforward",
    "load_gains",
    "load_table",
    "write_gains",
    "write_moves",
    "write_playback",
]
