"""What each kind of detector hands to the finder."""

from typing import NamedTuple


class Candidate(NamedTuple):
    """Something that resembles the target. `flaw` says why it is not the target, and is empty if it is."""

    x: float
    y: float
    diameter: float
    flaw: str = ""
    # At the frame's edge. With a flaw as well, it is what a part of the target would look like.
    cut_off: bool = False
