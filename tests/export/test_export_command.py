from pathlib import Path

import pytest
from exported_models import feedforward, planar
from typer.testing import CliRunner

from bench.cli import app
from bench.export import load_table
from bench.rig import load_rig


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    feedforward(datum=load_rig("sim").devices["drive"].axis.datum).save("feedforward.h5")


def export(line):
    result = CliRunner().invoke(app, ["export", *line.split()])
    return result.exit_code, f"{result.output}{result.exception}"


def test_c_is_the_default_and_replaces_only_its_own_files():
    assert export("feedforward.h5")[0] == export("feedforward.h5")[0] == 0
    assert "feedforward_force(" in Path("feedforward.h").read_text()
    Path("main.h").write_text("mine")
    assert "main.h exists" in export("feedforward.h5 --out main.c")[1]
    assert Path("main.h").read_text() == "mine"
    assert not Path("main.c").exists()


def test_a_table_in_the_drives_units():
    status, said = export("feedforward.h5 --format csv --units drive --rated-force 500 --tolerance 2")
    assert status == 0
    assert "permille" in said
    assert "# origin=-0.06" in Path("feedforward.csv").read_text()
    assert load_table("feedforward.csv").clamp == pytest.approx(200)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("missing.h5", "no such model"),
        ("text.h5", "not an HDF5"),
        ("feedforward.h5 --out a.txt", ".c or .csv"),
        ("feedforward.h5 --out a.c --format csv", "ends in .csv"),
        ("feedforward.h5 --tolerance 1", "for tables"),
        ("feedforward.h5 --out a.csv --tolerance 0", "positive"),
        ("feedforward.h5 --out a.csv --max-rows 1", "rows"),
        ("feedforward.h5 --rated-force 500", "--units drive"),
        ("feedforward.h5 --units drive", "--rated-force"),
        ("feedforward.h5 --units drive --rig sim-arm", "no CiA 402 drive"),
        ("elsewhere.h5 --units drive --rated-force 500", "datum"),
        ("planar.h5 --units drive --rated-force 500", "only a feed-forward"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(line, cause):
    Path("text.h5").write_text("text")
    planar().save("planar.h5")
    feedforward().save("elsewhere.h5")
    status, said = export(line)
    assert status != 0
    assert cause in said
    assert {path.suffix for path in Path().iterdir()} == {".h5"}


def test_a_fitted_log_keeps_its_names_and_units():
    Path("log.csv").write_text(
        "position [m],force [N]\n" + "".join(f"{i / 100},{i * i}\n" for i in range(200))
    )
    fit = "fit log.csv --inputs position --target force --out log.h5"
    assert CliRunner().invoke(app, fit.split()).exit_code == 0
    assert export("log.h5 --out table.csv")[0] == export("log.h5")[0] == 0
    assert "position [m],force [N],outside" in Path("table.csv").read_text()
    assert "y[0]  force [N]" in Path("log.h").read_text()
