"""Arrays with their units, as devices and controllers hand them to a record."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]


class Signal(NamedTuple):
    """Values and their units: "1" for none, and a comma-separated list where columns differ."""

    values: ArrayLike
    units: str


@runtime_checkable
class HasSignals(Protocol):
    """Anything that a record can store as a group of datasets."""

    def signals(self) -> Mapping[str, Signal]:
        """The datasets by name, each with its units."""
