"""The order of power-up and of the stop, whatever fails."""

import signal
from contextlib import suppress

import pytest
from canopen.sdo import SdoAbortedError
from threadpoolctl import threadpool_info, threadpool_limits

from bench.errors import DeviceError, RigUnavailable, SafetyStop, StopUnconfirmed
from bench.rig import Claim, Session, load_rig

STOPS = ["arm stop", "drive stop", "supply stop"]


def use(path, error=None, claim=None):
    with Session(load_rig(path), claim=claim) as session:
        session.device("drive")
        session.device("arm")
        if error:
            raise error


def test_power_comes_first_and_goes_last(logbook):
    use(logbook.ready())
    up = [
        "supply open",
        "supply start",
        "drive open",
        "drive start",
        "drive home",
        "arm open",
        "arm start",
        "arm home",
    ]
    assert logbook.calls() == [*up, *STOPS, "arm close", "drive close", "supply close"]


@pytest.mark.parametrize("error", [AssertionError(), ZeroDivisionError(), KeyboardInterrupt(), SystemExit()])
def test_any_error_stops_everything_and_leaves_no_hold(logbook, error):
    path = logbook.ready()
    with pytest.raises(type(error)):
        use(path, error)
    assert logbook.calls("stop") == STOPS
    use(path)


def test_a_tangled_error_does_not_break_the_stop(logbook):
    error = RuntimeError()
    error.__cause__ = SdoAbortedError(0x06060000)  # cannot be compared with other errors
    error.__cause__.__cause__ = error
    with pytest.raises(RuntimeError):
        use(logbook.ready(), error)
    assert logbook.calls("stop") == STOPS


def test_a_device_whose_start_failed_halfway_is_stopped(logbook):
    with pytest.raises(RigUnavailable, match="drive: start failed"):
        use(logbook.ready(supply={}, drive={"fails_in": "start"}))
    assert logbook.calls("stop", "home") == ["drive stop", "supply stop"]


@pytest.mark.parametrize("name", ["arm", "drive", "supply"])
def test_an_unconfirmed_stop_is_loud_skips_nothing_and_holds_the_rig(logbook, name):
    path = logbook.ready(**{"supply": {}, "drive": {}, "arm": {}} | {name: {"fails_in": "stop"}})
    with pytest.raises(StopUnconfirmed, match=f"{name}: STOP NOT CONFIRMED"):
        use(path)
    assert logbook.calls("stop", "close") == [*STOPS, "arm close", "drive close", "supply close"]
    with pytest.raises(RigUnavailable, match="on hold"):
        use(path)
    assert logbook.calls("start") == []


def test_a_signal_during_the_stop_waits_for_its_end(logbook):
    with pytest.raises(KeyboardInterrupt):
        use(logbook.ready(supply={}, drive={}, arm={"interrupted_in": "stop"}))
    assert logbook.calls("stop", "close") == [*STOPS, "arm close", "drive close", "supply close"]


def test_a_signal_does_not_hide_a_stop_that_failed(logbook):
    with pytest.raises(StopUnconfirmed):
        use(logbook.ready(drive={"fails_in": "stop"}, arm={"interrupted_in": "stop"}))


def test_a_second_signal_cannot_pre_empt_the_stop(logbook):
    reached = []
    with pytest.raises(KeyboardInterrupt), Session(load_rig(logbook.ready())):  # noqa: PT012
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            signal.raise_signal(signal.SIGINT)
            reached.append(True)
    assert reached


def test_a_signal_that_was_swallowed_does_not_deafen_the_run(logbook):
    with pytest.raises(KeyboardInterrupt), Session(load_rig(logbook.ready())):  # noqa: PT012
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)


def test_settings_that_were_not_restored_fail_the_session(logbook):
    path = logbook.file(drive={"fails_in": "close"}, arm={})
    with pytest.raises(DeviceError, match="drive: did not close cleanly"), Session(load_rig(path)) as session:
        session.opened("drive")


def test_after_a_safety_stop_the_run_moves_nothing_more(logbook):
    path = logbook.ready()
    wrapped = RuntimeError("in the user's own code")
    wrapped.__cause__ = SafetyStop("arm", "protective stop")
    with Claim(load_rig(path)) as claim:
        with pytest.raises(RuntimeError):
            use(path, wrapped, claim)
        logbook.calls()
        with pytest.raises(RigUnavailable, match="arm: protective stop"):
            use(path, claim=claim)
    assert logbook.calls() == []


def test_linear_algebra_leaves_the_cyclic_loop_a_core(logbook):
    with threadpool_limits(2), Session(load_rig(logbook.file())):
        assert {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"} == {1}
