"""Function approximators: arrays in, arrays out. All are scikit-learn estimators."""

from ._base import Learner
from ._bspline import BSplineNetwork
from ._local_linear import LocalLinearNetwork
from ._lssvm import LSSVM
from ._period import find_period
from ._storage import load, open_for_writing
from ._svls import SupportVectorLS

__all__ = [
    "LSSVM",
    "BSplineNetwork",
    "Learner",
    "LocalLinearNetwork",
    "SupportVectorLS",
    "find_period",
    "load",
    "open_for_writing",
]
