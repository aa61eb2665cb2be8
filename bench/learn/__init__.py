"""Function approximators: arrays in, arrays out. All are scikit-learn estimators."""

from ._base import Learner
from ._storage import load

__all__ = ["Learner", "load"]
