"""Simulated plants, behind stand-ins that speak each device's wire protocol."""

from ._reference import start
from ._world import Part, World

__all__ = ["Part", "World", "start"]
