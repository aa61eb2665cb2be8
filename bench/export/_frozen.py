"""Whatever file a feed-forward was saved as, ready to run on an axis."""

from pathlib import Path

from bench.control.feedforward import FeedforwardModel
from bench.control.gains import Gains
from bench.devices import Axis

from ._gains_reader import load_gains
from ._table_file import load_table


def load_feedforward(path: Path, axis: Axis, clamp: float) -> FeedforwardModel | Gains:
    """A model, an exported table or a gains.json. Raises `InputError` if it is for another axis."""
    if path.suffix.lower() == ".json":
        return load_gains(path).for_axis(axis, clamp)
    model = load_table(path) if path.suffix.lower() == ".csv" else FeedforwardModel.load(path)
    model.check_axis(axis, clamp)
    return model
