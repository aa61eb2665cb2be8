"""What each kind of target's detector owes the finder."""

from typing import NamedTuple, Protocol

from ._spots import Image, Spot


class Candidate(NamedTuple):
    """A spot that may be the target. `flaw` says why it is not, and is empty if it is."""

    spot: Spot
    flaw: str = ""


class Detector(Protocol):
    description: str

    def candidates(self, frame: Image, grey: Image) -> list[Candidate]:
        """Judge every spot of the frame by all but its size."""

    def is_part(self, frame: Image, grey: Image, spot: Spot) -> bool:
        """Whether a flawed spot at the frame's edge looks like a part of the target."""
