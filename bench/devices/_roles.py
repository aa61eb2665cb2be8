"""One small Protocol per role: all that controllers and experiments may ask of a device."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bench.clock import Clock
from bench.signals import Array

from ._axis import Axis, Feedforward, JointFeedforward, Reference, Trial
from ._workspace import ArmLimits, Pose

Frame = NDArray[np.uint8] | NDArray[np.uint16]


class Drive(Protocol):
    """A position-controlled axis that accepts a feed-forward force. All values are in SI units."""

    name: str
    clock: Clock

    @property
    def axis(self) -> Axis:
        """The limits and the cycle, as the rig file gives them."""

    def home(self) -> None:
        """Find the datum, as the rig file says, and leave the drive disabled."""

    def position(self) -> float:
        """The measured position. It has an arbitrary zero until the axis is homed."""

    def enabled(self) -> AbstractContextManager[object]:
        """Energise with the watchdog armed; stop and de-energise on leaving. Fit and record outside."""

    def follow(
        self, reference: Reference, feedforward: Feedforward | None = None, settle: float | None = None
    ) -> Trial:
        """Check the limits, move gently to the start and wait there `settle` seconds if need be, then follow."""

    def hold(self, seconds: float) -> None:
        """Stand still, energised."""

    def jog(self, relative: Reference, force_limit: float, feedforward: Feedforward | None = None) -> Trial:
        """For commissioning: energise weakly, homed or not, move from where the axis is, and de-energise."""


@runtime_checkable
class HasCoggingTable(Protocol):
    """A drive whose maker calibrates a cogging table in it, which the bench switches off while it runs."""

    @property
    def cogging_table_is_off(self) -> bool:
        """Whether it has a calibrated table that the bench has switched off."""

    def own_cogging_table(self) -> AbstractContextManager[object]:
        """Switch that table on for a while. Enter and leave outside `enabled`."""


class Drives(Protocol):
    """All drives of a rig, in the rig file's order, moving on one cycle. A fault in any stops them all."""

    names: tuple[str, ...]  # "x" for `[drives.x]`
    clock: Clock

    @property
    def axes(self) -> tuple[Axis, ...]:
        """The limits of each drive."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Drive]: ...

    def __getitem__(self, key: int | str) -> Drive:
        """One drive, by place or name. While it moves inside `enabled`, the others hold."""

    def position(self) -> Array:
        """The measured position of each drive."""

    def enabled(self) -> AbstractContextManager[object]:
        """Energise them all; stop and de-energise on leaving."""

    def follow(
        self,
        references: Sequence[Reference],
        feedforward: JointFeedforward | None = None,
        settle: float | None = None,
    ) -> list[Trial]:
        """`Drive.follow` with a reference for each, of equal length: sample k of all goes out in one cycle.

        Nothing is sent unless all pass their limits. Each axis glides to its start on its own.
        """

    def hold(self, seconds: float) -> None:
        """Stand still, energised."""


class Supply(Protocol):
    """The power supply of a drive. `start` switches it on and `stop` off."""

    name: str

    def voltage(self) -> float:
        """The measured output, in volts."""

    def current(self) -> float:
        """The measured output, in amperes."""

    def check(self) -> None:
        """Raise `SafetyStop` if the output has tripped or sagged."""


class Arm(Protocol):
    """A robot arm that carries its tool along straight lines."""

    name: str
    clock: Clock

    @property
    def limits(self) -> ArmLimits:
        """The box, the angles and the speeds that the rig file permits."""

    def home(self) -> None:
        """Make the arm ready to move. Refuses an arm outside its box or with another tool offset."""

    def pose(self) -> Pose:
        """The measured pose of the tool."""

    def move_to(
        self, target: Pose | ArrayLike, /, speed: float | None = None, angular_speed: float | None = None
    ) -> Pose:
        """Move the tool's tip inside the box and turn within the limits of angle; return the pose once settled.

        Three numbers keep the orientation.
        """

    def check(self) -> None:
        """Raise `SafetyStop` if the arm has been stopped since its last move."""


class Camera(Protocol):
    """A source of frames: grey (rows, columns) or BGR (rows, columns, 3)."""

    name: str

    @property
    def size(self) -> tuple[int, int]:
        """Width and height in pixels."""

    @property
    def imaging(self) -> dict[str, float]:
        """The settings that a learnt model depends on: size, and exposure and focus where set."""

    def frames(self, count: int) -> list[Frame]:
        """Consecutive frames, all exposed after this call began."""


class Operator(Protocol):
    """A person at the rig. `topic` is a fixed name for what is asked; the text is for people."""

    def confirm(self, topic: str, question: str) -> bool:
        """Ask a question; True for yes."""

    def measure(self, topic: str, question: str) -> float:
        """A number that the operator reads off or estimates, in the SI unit that the question names."""

    def request(self, topic: str, instruction: str) -> None:
        """Return once the operator has done it."""
