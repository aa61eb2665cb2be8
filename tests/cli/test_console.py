"""A person at a real terminal, behind pytest's capture too."""

import sys

import pytest
from command import COMMAND, at_a_terminal, servobench

from bench.rig import Session, load_rig

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")

ASKING = """
def test_a(drive, operator, capsys, record):
    record.check("gap", operator.measure("gap", "How wide is the gap?"), "m", lower=0.4, upper=0.6)
"""
RUNNERS = [
    pytest.param([*COMMAND, "run", "--rig"], id="run"),
    pytest.param([sys.executable, "-m", "pytest", "--hil-rig"], id="pytest", marks=pytest.mark.acceptance),
]


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_run_asks_for_permission_and_lets_a_test_ask(tmp_path, logbook, runner):
    rig = logbook.file({"operator": {"driver": "console"}}, drive={})
    logbook.vouch_for(rig)
    (tmp_path / "test_asking.py").write_text(ASKING)
    with at_a_terminal([*runner, rig, "test_asking.py"], tmp_path) as (process, answer):
        answer("about to move", "maybe")
        assert logbook.calls("start") == []
        answer("[yes/no]", "Yes")
        answer("How wide", "0,5")
        answer("decimal point", "0.5")
    assert process.returncode == 0


def test_a_person_refuses_and_grants_a_permit_and_clears_a_hold(tmp_path, logbook):
    rig = logbook.file(drive={})
    assert servobench("hold", "--rig", rig, "--reason", "greasing") == 0
    for command, prompt, text, status in (
        ("permit", "nobody present", "no", 6),
        ("permit", "nobody present", "y", 0),
        ("clear", "may it be powered", "yes", 0),
    ):
        with at_a_terminal([*COMMAND, command, "--rig", rig], tmp_path) as (process, answer):
            answer(prompt, text)
        assert process.returncode == status
    logbook.vouch_for(rig)
    with Session(load_rig(rig)) as session:
        session.device("drive")
