"""Visual servoing without a camera model: explore, learn how moves shift the image, step, and check."""

from ._settings import ServoSettings

__all__ = ["ServoSettings"]
