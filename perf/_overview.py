"""Draws docs/overview.png, the README's picture, from a simulated run: `python -m perf._overview [RUN]`."""

import sys
import tempfile
from pathlib import Path

from bench.records import load_run
from bench.records._plot import BLUE, ORANGE, panels, style
from bench.records.report._motor import plot_errors, plot_force
from bench.records.report._servo import plot_domains

from .records import simulated_run

PICTURE = Path(__file__).parents[1] / "docs" / "overview.png"


def draw(run: Path) -> None:
    records = {record.name: record for record in load_run(run).records}
    motor, arm = records["test_unseen_move"], records["test_planar_steps"]
    with style():
        figure, (errors, force, domains) = panels(
            13, 3.3, 1, 3, margins=(0.75, 0.1, 0.5, 0.65), gaps=(0.8, 0), width_ratios=[5.2, 3, 2.9]
        )
        plot_errors(errors, motor.trials["unseen_move"], [("learned", BLUE), ("mass_only", ORANGE)])
        errors.set(xlabel="time (s)")
        plot_force(force, motor.data["force_map"])
        plot_domains(domains, arm.data["domains"])
        titles = (
            "An unseen move, on a simulated motor",
            "The learnt feed-forward",
            "Servoing: models over the image",
        )
        for axes, title in zip(figure.axes, titles, strict=True):
            figure.text(axes.get_position().x0, 0.93, title, fontsize=11, fontweight="bold")
        figure.savefig(PICTURE, dpi=110)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        draw(
            Path(sys.argv[1])
            if sys.argv[1:]
            else simulated_run(Path(scratch), "-k", "unseen_move or planar_steps")
        )
