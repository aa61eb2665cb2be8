"""The `servobench` command. It parses and calls; each command imports what it needs when it runs."""

import atexit
import gc
import sys

import typer

from bench.errors import EXIT_CODES, BenchError, category_of, safety_stop_in

from . import _compare, _export, _fit, _replay, _report, _rig, _suite, _tune

app = typer.Typer(
    help="A hardware-in-the-loop test bench for learning controllers.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for _command in (_suite.run, _suite.verify, _suite.baseline, _suite.sweep):
    app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(_command)
for _other in (
    _rig.init,
    _rig.judge,
    _rig.sim,
    _rig.doctor,
    _rig.commission,
    _rig.permit,
    _rig.hold,
    _rig.clear,
    _tune.moves,
    _tune.tune,
    _tune.gains,
    _tune.playback,
    _report.report,
    _compare.compare,
    _replay.replay,
    _fit.fit,
    _export.export,
):
    app.command()(_other)

# The libraries bring half a million objects, so a full garbage collection takes 0.2 s and finds little.
# It may run after so many collections of the young objects, in place of Python's 10.
_FULL_COLLECTION_AFTER = 100


def main() -> None:
    """Run the command line. An error of the bench ends it with one line, and its category's exit code."""
    gc.set_threshold(*gc.get_threshold()[:2], _FULL_COLLECTION_AFTER)
    atexit.register(gc.freeze)  # nor need they be searched on the way out
    try:
        app()
    except (BenchError, OSError) as error:
        for told in dict.fromkeys(filter(None, (safety_stop_in(error), error))):
            typer.echo(f"servobench: {told}", err=True)
        sys.exit(EXIT_CODES[category_of(error)])
