"""A session with its record: whatever goes wrong, the rig is stopped first and the record written second."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from bench.errors import DetectionError, StopUnconfirmed, category_of, safety_stop_in
from bench.records import Recorder

from ._interrupts import held_back
from ._session import Session


class RecordedSession:
    """One test, with or without pytest. A test runner calls `fail` and `finish`; others use `with`."""

    def __init__(self, session: Session, folder: Path, test: str, asserting: bool = True) -> None:
        rig = session.rig
        self.session = session
        self.record = Recorder(
            folder,
            test,
            rig=rig.text,
            rig_name=rig.name,
            simulated=rig.simulated,
            seed=session.seed,
            bounds=rig.bounds,
            asserting=asserting,
        )
        self._skipped = self._excused = False
        self._stopped_for: BaseException | None = None
        self._error: BaseException | None = None

    def __enter__(self) -> Self:
        self.session.__enter__()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error:
            self.note(error)
        self.finish()

    def device(self, name: str, home: bool = True) -> Any:
        """`Session.device`, with the identities noted in the record."""
        __tracebackhide__ = True
        return self._noting(lambda: self.session.device(name, home))

    def drives(self) -> Any:
        """`Session.drives`, likewise."""
        __tracebackhide__ = True
        return self._noting(self.session.drives)

    def _noting(self, bring_up: Callable[[], Any]) -> Any:
        __tracebackhide__ = True
        try:
            return bring_up()
        except BaseException as error:
            self.fail(error)
            raise
        finally:
            self.record.devices(self.session.identities, self.session.simulated)

    @property
    def category(self) -> str:
        """Why the test has not passed, as a key of `EXIT_CODES`; empty if nothing went wrong."""
        return category_of(self._error) if self._error and not self._skipped else ""

    def skip(self, reason: BaseException) -> None:
        """Have the record end as skipped, unless an error came first."""
        if not self._error:
            self._error, self._skipped = reason, True

    def conclude(self) -> None:
        """Raise `BoundMissed` for a check that was missed and has not yet failed the test, caught or not."""
        __tracebackhide__ = True
        if not (self.category or self._excused):
            self.record.conclude()

    def excuse(self) -> None:
        """The failure was expected, so the test counts as skipped. Trouble with the rig is never excused."""
        if self.category not in ("", "safety_stop", "rig_unavailable"):
            self._skipped = self._excused = True

    def note(self, error: BaseException) -> None:
        """The first error is the cause, but nothing may hide a safety stop, or a stop that failed."""
        first_stop = safety_stop_in(error) and not (self.category and safety_stop_in(self._error))
        if not self.category or first_stop or isinstance(error, StopUnconfirmed):
            self._error, self._skipped = error, False

    def fail(self, error: BaseException) -> None:
        """Stop at once. Raises if the stop is not confirmed."""
        if error is self._stopped_for:  # it passes several handlers on its way out
            return
        with held_back():
            self.note(error)
            self._stopped_for = error
            try:
                self.session.stop(error)
            except Exception as failure:
                self.note(failure)
                self._stopped_for = failure
                raise

    def finish(self) -> None:
        """Close the session and the record. Raises if the rig did not stop or close cleanly."""
        with held_back():
            try:
                self.session.close(self._error if self.category else None)
            except Exception as failure:
                self.note(failure)
                raise
            finally:
                self._write_outcome()

    def _write_outcome(self) -> None:
        outcome = {"": "passed", "interrupted": "interrupted"}.get(self.category, "failed")
        try:
            for name, lines in self.session.traffic().items() if self.category else ():
                self.record.traffic(name, lines)
            if isinstance(self._error, DetectionError) and self._error.frame is not None:
                self.record.frame("failure", self._error.frame, error=str(self._error))
        finally:  # the outcome may still fit on a disk that has no room for the evidence
            self.record.finish("skipped" if self._skipped else outcome, self._error, self._excused)
