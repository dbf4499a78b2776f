"""The `soccer-trt` command. Each verb imports what it needs when it runs, so that start-up stays short."""

import io
import sys

import typer

from soccer_trt.cli.batch import batch
from soccer_trt.cli.bench import bench
from soccer_trt.cli.build import build
from soccer_trt.cli.detect import detect
from soccer_trt.cli.doctor import doctor
from soccer_trt.cli.evaluate import evaluate
from soccer_trt.cli.export import export
from soccer_trt.cli.plugins import plugins
from soccer_trt.cli.terminal import say
from soccer_trt.cli.train import train
from soccer_trt.errors import SoccerTrtError

app = typer.Typer(
    help="Deploy and time soccer detectors.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for verb in train, export, build, detect, batch, evaluate, bench, plugins, doctor:
    app.command("eval" if verb is evaluate else verb.__name__)(verb)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A class or file name may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (SoccerTrtError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(1)
