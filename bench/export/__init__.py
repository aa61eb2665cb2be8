"""Models for firmware: C99 source, or a lookup table that the bench can load back and verify."""

from ._c import c_source
from ._files import export, load_model
from ._table_file import load_table
from ._units import DriveUnits

__all__ = ["DriveUnits", "c_source", "export", "load_model", "load_table"]
