"""A session with its record: whatever goes wrong, the rig is stopped first and the record written second."""

from pathlib import Path
from typing import Any, Self

from bench.errors import DetectionError, SafetyStop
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
        self._outcome = "passed"
        self._error: BaseException | None = None

    def __enter__(self) -> Self:
        self.session.__enter__()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error:
            self._note(error)
        self.finish()

    def device(self, name: str, home: bool = True) -> Any:
        """`Session.device`, with the identities noted in the record."""
        __tracebackhide__ = True
        try:
            device = self.session.device(name, home)
        except BaseException as error:
            self.fail(error)
            raise
        finally:
            self.record.devices(self.session.identities, self.session.simulated)
        return device

    def skip(self, reason: BaseException) -> None:
        if not self._error:
            self._outcome, self._error = "skipped", reason

    def fail(self, error: BaseException) -> None:
        """Stop at once. Raises if the stop is not confirmed."""
        with held_back():
            self._note(error)
            try:
                self.session.stop(error)
            except Exception as failure:
                self._note(failure)
                raise

    def finish(self) -> None:
        """Close the session and the record. Raises if the rig did not stop or close cleanly."""
        with held_back():
            try:
                self.session.close(self._error if self._failed else None)
            except Exception as failure:
                self._note(failure)
                raise
            finally:
                self._write_outcome()

    @property
    def _failed(self) -> bool:
        return self._outcome in ("failed", "interrupted")

    def _note(self, error: BaseException) -> None:
        """The first error is the cause, but nothing may hide a safety stop."""
        if not self._failed or isinstance(error, SafetyStop):
            self._outcome = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
            self._error = error

    def _write_outcome(self) -> None:
        if self._failed:
            for name, lines in self.session.traffic().items():
                self.record.traffic(name, lines)
        if isinstance(self._error, DetectionError) and self._error.frame is not None:
            self.record.frame("failure", self._error.frame, error=str(self._error))
        self.record.finish(self._outcome, self._error)
