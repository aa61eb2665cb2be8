"""How long users wait for each command and each fixture: cold and warm, on small and large inputs. Unix only.

Cold is with no compiled code cached. `python -m perf.commands PART ...` runs some of: commands, fixtures, recording.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import pytest
import typer

import pytest_servobench
from bench.cli import app
from bench.records import Recorder

from ._measure import table
from .records import nights

ROOT = Path(__file__).resolve().parents[1]
SCRIPTS = Path(sys.executable).parent
# No default was developed on this seed.
SEED = 4127
MODEL = "default/*/models/feedforward.h5"
VERIFY = f"--rig sim-motor --model {MODEL}"
SWEEP = f"--rig sim-short --seed {SEED} -k unseen_move"
TUNE = "--reference reference --position position --force force"
FIT = "--inputs position,position:velocity,position:acceleration --target force"

# A command line and what it works on. Later ones use what earlier ones wrote, and a word with * names that.
SMALL = {
    "--help": "",
    "init starter": "",
    "judge small.eds": "a file of 40 objects",
    "doctor --rig sim": "`sim`",
    "sim --rig sim": "`sim`, until it serves",
    f"commission --rig sim-stage --seed {SEED}": "one axis",
    "hold --rig rehearsal.toml": "",
    "clear --rig rehearsal.toml": "",
    "permit --rig rehearsal.toml": "",
    "run --records default": "**`sim`, the default**",
    "run --plan": "`--plan`",
    f"verify {VERIFY}": "a feed-forward",
    f"baseline {VERIFY} -k verify_feed --repeats 3": "3 repeats of one verification",
    f"sweep {SWEEP} --seeds 2": "2 seeds of a short axis",
    "report default/* --out report.html": "a default run",
    "compare default/* default/*": "two default runs",
    "compare nights-10": "trends of 10 nights",
    "replay default/*": "a default run",
    "moves --rig sim-stage": "120 s",
    f"tune small-log.csv {TUNE}": "30,000 rows",
    "gains tuned/gains.json": "1,024 entries",
    f"playback {MODEL} small-move.csv --rig sim-motor": "a move of 5 s",
    f"fit small-log.csv {FIT} --rows 3000": "3,000 of 30,000 rows",
    f"export {MODEL} --out law.c": "a feed-forward as C",
}
LARGE = {
    "judge large.eds": "a file of 10,000 objects",
    "doctor --rig large.toml": "two cameras of 12 megapixels",
    f"commission --rig sim-xy --seed {SEED}": "two axes",
    f"run --full --seed {SEED} --records full": "`sim` with `--full`",
    f"verify --rig large.toml --model {MODEL} -k verify_feed": "a reference of 590 s",
    f"baseline {VERIFY} -k verify_feed --repeats 12": "12 repeats",
    f"sweep {SWEEP} --seeds 6": "6 seeds",
    "report full/* --out report.html": "a full run",
    "report long-trials": "two trials of 2,000,000 samples",
    "compare full/* full/*": "two full runs",
    "compare nights-1000": "trends of 1,000 nights",
    "replay full/*": "a full run",
    "moves --rig sim-stage --duration 1000": "1,000 s",
    f"tune large-log.csv {TUNE} --out tuned-large": "1,000,000 rows",
    "gains tuned/gains.json --entries 131072": "131,072 entries",
    f"playback {MODEL} large-move.csv --rig sim-motor": "a move of 590 s",
    f"fit large-log.csv {FIT} --out large.h5": "1,000,000 rows",
    "export large.h5": "the model of that fit as C",
}
VERIFYING = ("frozen_model", "frozen_feedforward")
# Fixtures that never take longer than this share a row.
QUICK_S = 0.05


class Wait(NamedTuple):
    wall: float
    cpu: float

    def __str__(self) -> str:
        return " / ".join(f"{seconds:.{1 if seconds >= 1 else 2}f}" for seconds in self)


def wait_for(line: str, cache: Path) -> tuple[Wait, float]:
    """Run a command line here, with `cache` for its compiled code. Returns its times and its peak GB."""
    program, *words = (str(min(Path().glob(word))) if "*" in word else word for word in line.split())
    environment = os.environ | {
        "NUMBA_CACHE_DIR": str(cache),
        "SERVOBENCH_STATE": str(Path("state").absolute()),
    }
    start, output = time.perf_counter(), []
    with subprocess.Popen(
        [SCRIPTS / program, *words], env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        for text in process.stdout:
            output.append(text)
            if text.startswith(b"Serving "):
                process.send_signal(signal.SIGINT)
        _, status, usage = os.wait4(process.pid, 0)
    wait = Wait(time.perf_counter() - start, usage.ru_utime + usage.ru_stime)
    if status:
        raise RuntimeError(f"{line} failed:\n{b''.join(output).decode()}")
    return wait, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def compiled(cache: Path) -> int:
    return len(list(cache.rglob("*.nbc")))


def command_of(line: str) -> str:
    """Its name. A folder of nights is made here, since that takes a run."""
    last = line.split()[-1]
    if last.startswith("nights-"):
        nights(min(Path("default").iterdir()), Path(last), int(last.removeprefix("nights-")))
    return f"`{line.split()[0]}`"


def small_commands(caches: dict[str, Path]) -> Iterator[tuple]:
    """Each starts with an empty cache, which `caches` keeps. One that compiles nothing is the same warm."""
    for line, what in SMALL.items():
        name, cache = command_of(line), Path(tempfile.mkdtemp(prefix="cache-", dir=".")).absolute()
        caches.setdefault(name, cache)
        cold = wait_for(f"servobench {line}", cache)
        warm = wait_for(f"servobench {line}", cache) if compiled(cache) else cold
        yield name, what, cold[0] if compiled(cache) else "the same", warm[0]


def large_commands(caches: dict[str, Path]) -> Iterator[tuple]:
    """Each starts with what its small input has compiled. Compiling takes no longer for a large one."""
    for line, what in LARGE.items():
        name = command_of(line)
        before, (wait, peak) = compiled(caches[name]), wait_for(f"servobench {line}", caches[name])
        yield name, what, f"{wait}{' (compiled more)' * (compiled(caches[name]) > before)}", round(peak, 2)


def commands() -> None:
    timed = {line.split()[0] for line in SMALL}
    if untimed := set(typer.main.get_command(app).commands) - timed:
        sys.exit(f"not timed: {', '.join(sorted(untimed))}")
    caches: dict[str, Path] = {}
    header = ("Command", "Input", "Cold", "Warm")
    table("Commands on small inputs: wall / CPU seconds", header, small_commands(caches))
    header = ("Command", "Input", "Warm", "Peak GB")
    table("Commands on large inputs: wall / CPU seconds", header, large_commands(caches))


def fixture_names() -> list[str]:
    modules = map(import_module, pytest_servobench.pytest_plugins)
    kind = type(pytest.fixture(lambda: None))
    return [name for module in modules for name, value in vars(module).items() if isinstance(value, kind)]


def fixture_waits(options: str, cache: Path) -> dict[str, Wait]:
    """Of a run that has an empty test for each fixture, and of one that verifies a model."""
    waits: dict[str, Wait] = {}
    for more in ("", "--hil-model probes/model.h5"):
        wait_for(f"python -m pytest probes/test_fixtures.py -p no:cacheprovider {options} {more}", cache)
        found = json.loads(Path("fixture-times.json").read_text())
        waits = {name: Wait(*times) for name, times in found.items()} | waits
    return waits


def fixtures() -> None:
    names, folder = fixture_names(), Path("probes")
    folder.mkdir()
    shutil.copy(ROOT / "perf/_fixture_clock.py", folder / "conftest.py")
    tests = [
        "@pytest.mark.verifies('feedforward')\n" * (name in VERIFYING) + f"def test_{name}({name}): pass"
        for name in names
    ]
    saving = "def test_saving(learned_feedforward): learned_feedforward.save('probes/model.h5')"
    (folder / "test_fixtures.py").write_text("\n".join(["import pytest", *tests, saving]))
    cache, large = Path("cache-fixtures").absolute(), f"--hil-rig large.toml --hil-seed {SEED}"
    columns = [fixture_waits(options, cache) for options in ("", "", large)]
    quick = [name for name in names if all(column[name].wall < QUICK_S for column in columns)]
    rows = [(f"`{name}`", *(column[name] for column in columns)) for name in names if name not in quick]
    header = ("Fixture", "Cold, on `sim`", "Warm, on `sim`", "Warm, on the large rig")
    table("Fixtures: wall / CPU seconds", header, rows)
    print(f"Always under {QUICK_S} s: {', '.join(f'`{name}`' for name in quick)}.\n")

    Path("test_other.py").write_text("def test_nothing(): pass")
    rows = [
        (label, min(wait_for(f"python -m pytest test_other.py {option}", cache)[0] for _ in range(3)))
        for label, option in (("With the plugin", ""), ("Without", "-p no:servobench"))
    ]
    table("Another project's empty test: wall / CPU seconds", ("pytest", "Time"), rows)


def recording() -> None:
    signals, rows = {name: ([0.0] * 6000, "m") for name in "abcde"}, []
    for trials in (100, 1000):
        record, start = Recorder(Path(), "archive"), time.perf_counter()
        for number in range(trials):
            record.trial("move", str(number), signals)
        record.finish("passed")
        rows.append((trials, record.path.stat().st_size / 1e6, (time.perf_counter() - start) / trials * 1e3))
    table("Recording, safe against a kill after each trial", ("Trials", "MB", "ms a trial"), rows)


def main(*parts: str) -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        # In another process, because a child's peak memory starts at its parent's.
        script = [sys.executable, "-m", "perf._command_inputs", folder, str(SEED)]
        subprocess.run(script, cwd=ROOT, check=True)
        for part in (commands, fixtures, recording):
            if part.__name__ in parts or not parts:
                part()


if __name__ == "__main__":
    main(*sys.argv[1:])
