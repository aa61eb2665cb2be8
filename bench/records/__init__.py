"""The archive: one folder a run, one HDF5 record a test."""

from ._check import Check, quantity
from ._junit import write_junit
from ._load import Entry, Record, Run, load_record, load_run, model_kind
from ._recorder import FORMAT_VERSION, Recorder, run_name
from ._store import RecordNotWritten

__all__ = [
    "FORMAT_VERSION",
    "Check",
    "Entry",
    "Record",
    "RecordNotWritten",
    "Recorder",
    "Run",
    "load_record",
    "load_run",
    "model_kind",
    "quantity",
    "run_name",
    "write_junit",
]
