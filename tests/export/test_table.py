import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
from exported_models import DATUM, feedforward, planar, states
from scipy.interpolate import RegularGridInterpolator

from bench.errors import InputError
from bench.export import DriveUnits, export, load_table
from bench.learn import BSplineNetwork, LocalLinearNetwork, SupportVectorLS


def stated(path, name="largest_error"):
    return float(re.search(rf"# {name}=(.*)", path.read_text())[1])


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "table.csv"
    export(feedforward(), path, tolerance=1.0)
    return path


@pytest.mark.parametrize(
    ("inputs", "units"),
    [(1, None), (2, None), (3, None), (2, DriveUnits(1e7, 500.0)), (2, DriveUnits(-1e7, 500.0, -0.06))],
)
def test_a_loaded_table_is_the_model_within_the_stated_error(inputs, units, tmp_path):
    model, path = feedforward(inputs), tmp_path / "table.csv"
    summary = export(model, path, units=units, tolerance=0.5)
    assert f"largest {stated(path):g}" in summary
    loaded = load_table(path)
    error = np.abs(loaded.force(*states(50_000).T) - model.force(*states(50_000).T)).max() * (
        2 if units else 1
    )
    assert 0.7 * stated(path) < error <= stated(path) <= 0.5
    assert (loaded.datum, loaded.delay, loaded.cycle, loaded.rotary) == (
        DATUM,
        model.delay,
        model.cycle,
        False,
    )
    assert (loaded.mass, loaded.clamp) == pytest.approx((model.mass, model.clamp))


def test_drive_units_in_the_file(tmp_path):
    model = feedforward()
    export(model, tmp_path / "table.csv", units=DriveUnits(-1e7, 500.0, -0.06), tolerance=2.0)
    table = pd.read_csv(tmp_path / "table.csv", comment="#")
    assert list(table) == ["position [counts]", "velocity [counts/s]", "force [permille]"]
    counts, velocity, force = table[table.iloc[:, 1].abs() < 3e5].to_numpy().T
    expected = model.estimator.predict(np.c_[counts / -1e7 - 0.06, velocity / -1e7])
    np.testing.assert_allclose(force, 2 * expected, atol=1e-3)


def test_nodes_gather_where_the_force_bends(exported):
    steps = np.diff(load_table(exported).estimator.nodes[1])
    assert steps.max() > 5 * steps[len(steps) // 2]


def test_a_planar_model(tmp_path):
    model = planar()
    export(model, tmp_path / "table.csv")
    table = pd.read_csv(tmp_path / "table.csv", comment="#")
    assert list(table) == ["u [px]", "v [px]", "x [m]", "z [m]", "outside"]
    nodes = [table[name].unique() for name in ("u [px]", "v [px]")]
    lookup = RegularGridInterpolator(nodes, table.iloc[:, 2:4].to_numpy().reshape(*map(len, nodes), 2))
    pixels = np.random.default_rng(0).uniform(50, 700, (5000, 2))
    assert (
        np.abs(lookup(pixels) - model.estimator.predict(pixels)).max()
        <= stated(tmp_path / "table.csv")
        < 2e-5
    )
    with pytest.raises(InputError, match="only a feed-forward"):
        load_table(tmp_path / "table.csv")


def test_names_stay_text_and_gaps_are_flagged(tmp_path):
    x = np.r_[np.linspace(0, 1, 100), np.linspace(3, 4, 100)]
    X = pd.DataFrame({"=SUM(A1),x": x, "fixed": 2.0})
    export(BSplineNetwork().fit(X, np.sin(x)), tmp_path / "table.csv")
    table = pd.read_csv(tmp_path / "table.csv", comment="#")
    assert list(table) == ["_=SUM(A1)_x", "fixed", "y0", "outside"]
    np.testing.assert_array_equal(table.outside, table.iloc[:, 0].between(1.2, 2.8))


def test_a_jump_is_stated_or_refused(tmp_path):
    X = np.random.default_rng(0).uniform(size=(500, 2))
    model = LocalLinearNetwork(2).fit(X, 1.0 * (X.sum(axis=1) > 1))
    export(model, tmp_path / "table.csv", max_rows=2000)
    assert stated(tmp_path / "table.csv", "rows") <= 2000
    assert stated(tmp_path / "table.csv") > 0.5
    with pytest.raises(InputError, match="allow more rows"):
        export(model, tmp_path / "other.csv", max_rows=2000, tolerance=0.01)


def test_too_many_inputs_are_refused(tmp_path):
    X = np.random.default_rng(0).uniform(size=(50, 5))
    with pytest.raises(InputError, match="export C"):
        export(LocalLinearNetwork().fit(X, X[:, 0]), tmp_path / "table.csv")


def resaved(text, number=lambda value: f"{value:.10g}", order=lambda rows: rows, **dialect):
    """As a spreadsheet saves it: every row padded to the same width, and numbers in its own format."""
    rows = list(csv.reader(text.splitlines()))
    head = [row + [""] * (3 - len(row)) for row in rows if row[0][0] in "#p"]
    body = [[number(float(cell)) for cell in row] for row in order(rows[len(head) :])]
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(head + body)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "save",
    [
        pytest.param(lambda text: resaved(text).encode("utf-8-sig"), id="padded, CRLF, BOM"),
        pytest.param(lambda text: resaved(text, quoting=csv.QUOTE_ALL).encode(), id="quoted"),
        pytest.param(lambda text: resaved(text, delimiter="\t").encode("utf-16"), id="Unicode text"),
        pytest.param(lambda text: resaved(text, order=reversed).encode(), id="sorted"),
        pytest.param(lambda text: resaved(text, lambda v: f"{v:.9E}").encode(), id="scientific"),
        pytest.param(
            lambda text: resaved(text, lambda v: f"{v:.10g}".replace(".", ","), delimiter=";").encode(),
            id="decimal commas",
        ),
    ],
)
def test_a_resaved_table_loads_the_same(exported, save, tmp_path):
    (tmp_path / "saved.csv").write_bytes(save(exported.read_text()))
    found, expected = (load_table(path).force(*states().T) for path in (tmp_path / "saved.csv", exported))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: resaved(text, lambda v: f"{v:.3f}"), "rounded"),
        (lambda text: resaved(text, order=lambda rows: rows[:-5]), "rows, but"),
        (lambda text: text[: text.rindex(",") + 1], "empty"),
        (lambda text: re.sub("#.*\n", "", text), "lacks"),
        (lambda text: re.sub("# clamp=.*\n", "", text), "changed or lost"),
        (lambda text: text.replace("mass=37", "mass=73"), "changed or lost"),
        (lambda text: text.replace("format_version=1", "format_version=2"), "newer"),
        (lambda text: text.replace("force [N]", "current"), "no column"),
    ],
)
def test_a_changed_table_is_refused_with_the_cause(exported, change, cause, tmp_path):
    (tmp_path / "changed.csv").write_text(change(exported.read_text()), newline="")
    with pytest.raises(InputError, match=cause):
        load_table(tmp_path / "changed.csv")


def test_a_spline_kernel_model_gets_its_nodes_on_the_corners(tmp_path):
    X = np.random.default_rng(0).uniform(size=(500, 2))
    export(
        SupportVectorLS("spline", max_indicators=30).fit(X, np.sin(6 * X[:, 0]) * X[:, 1]),
        tmp_path / "t.csv",
        tolerance=2e-5,
    )
    assert stated(tmp_path / "t.csv", "rows") < 2500
