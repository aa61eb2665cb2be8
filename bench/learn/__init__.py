"""Function approximators: arrays in, arrays out. All are scikit-learn estimators."""

from ._base import Learner
from ._bspline import BSplineNetwork
from ._storage import load

__all__ = ["BSplineNetwork", "Learner", "load"]
