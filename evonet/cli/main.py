"""The entry point. Each command imports its heavy libraries only when it runs."""

import io
import signal
import sys
from types import FrameType

import typer

from evonet.cli.compare import print_comparison
from evonet.cli.edit import write_edited_model
from evonet.cli.evaluate import evaluate_model
from evonet.cli.example import write_example
from evonet.cli.export import export_model
from evonet.cli.forecast import write_forecast
from evonet.cli.jobs import jobs_app
from evonet.cli.map import fit_map
from evonet.cli.predict import write_predictions
from evonet.cli.reduce import reduce_columns
from evonet.cli.report import write_report
from evonet.cli.resume import resume_run
from evonet.cli.search import run_search
from evonet.cli.select import select_columns
from evonet.cli.show import show_run_or_model
from evonet.cli.submit import submit_search
from evonet.cli.train import train_network
from evonet.cli.trials import list_trials
from evonet.errors import EvonetError, InputError

app = typer.Typer(
    help="Evolve one small, accurate neural network from a table or a time series.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
# In the order of --help.
app.command("search")(run_search)
app.command("show")(show_run_or_model)
app.command("predict")(write_predictions)
app.command("evaluate")(evaluate_model)
app.command("compare")(print_comparison)
app.command("edit")(write_edited_model)
app.command("export")(export_model)
app.command("report")(write_report)
app.command("forecast")(write_forecast)
app.command("select")(select_columns)
app.command("train")(train_network)
app.command("map")(fit_map)
app.command("reduce")(reduce_columns)
app.command("resume")(resume_run)
app.command("trials")(list_trials)
app.command("submit")(submit_search)
app.command("example")(write_example)
app.add_typer(jobs_app, name="jobs")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the encoding may lack a label's characters
    signal.signal(signal.SIGTERM, _exit_on_signal)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # not under nohup
        signal.signal(signal.SIGHUP, _exit_on_signal)
    try:
        app()
    except (EvonetError, OSError) as error:
        from evonet.cli.terminal import escape_control_characters

        print(f"Error: {escape_control_characters(_describe_error(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


def _describe_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)


def _exit_on_signal(signal_number: int, frame: FrameType | None) -> None:
    """Unwind the stack, so that temporary files and partial outputs are removed."""
    sys.exit(128 + signal_number)
