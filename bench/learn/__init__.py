"""Function approximators: arrays in, arrays out. All are scikit-learn estimators."""

from ._base import Learner
from ._bspline import BSplineNetwork
from ._local_linear import LocalLinearNetwork
from ._storage import load, open_for_writing

__all__ = ["BSplineNetwork", "Learner", "LocalLinearNetwork", "load", "open_for_writing"]
