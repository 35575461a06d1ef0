import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from evonet import InputError
from evonet.cli.outputs import validate_output
from evonet.cli.terminal import print_diagnostics
from evonet.data.diagnostics import Diagnostic
from evonet.model.file import save_model
from tests.model.test_predict import make_classifier

MODEL = make_classifier("-1", "=A1")


@pytest.fixture
def model_directory(tmp_path):
    save_model(MODEL, tmp_path / "best.evonet")
    return tmp_path


def test_rows_come_back_in_order_exact_and_safe_for_a_spreadsheet(run_cli, model_directory):
    process = run_cli(
        "predict", model_directory, "-", "--keep", "ID", input='id,a\n007,-0.3\n"@x,y",\n+,99\n-5,0.7\n'
    )
    header, *rows = csv.reader(io.StringIO(process.stdout))
    assert header == ["id", "prediction", "probability_-1", "probability_=A1"]
    assert [row[:2] for row in rows] == [["007", "-1"], ["'@x,y", "-1"], ["+", "'=A1"], ["-5", "'=A1"]]
    expected = MODEL.predict(np.array([[-0.3], [np.nan], [99], [0.7]]))
    assert [[float(value) for value in row[2:]] for row in rows] == expected.tolist()
    assert "1 row has a missing value" in process.stderr
    assert "1 row has a value far" in process.stderr


def test_a_file_is_replaced_only_when_asked_and_only_by_a_whole_result(call_cli, model_directory):
    output_path = model_directory / "out.csv"
    output_path.write_text("mine")
    command = ("predict", model_directory, "-", "--out", output_path)
    assert "--overwrite" in call_cli(*command, input="a\n1\n", expected_status=2).stderr
    assert "'a'" in call_cli(*command, "--overwrite", input="b\n1\n", expected_status=2).stderr
    assert output_path.read_text() == "mine"
    call_cli(*command, "--overwrite", input="a\n")
    assert output_path.read_text() == "prediction,probability_-1,probability_=A1\n"


def test_no_input_is_ever_overwritten(model_directory, monkeypatch):
    monkeypatch.chdir(model_directory)
    Path("rows.csv").write_text("a\n1\n")
    Path("link.csv").symlink_to("rows.csv")
    sources = {
        "rows.csv": ["rows.csv", "link.csv", "r*.csv", "sqlite:///rows.csv"],
        "best.evonet": [model_directory, "best.evonet"],
    }
    for output_name, names in sources.items():
        for source in names:
            with pytest.raises(InputError, match="is an input"):
                validate_output(Path(output_name), True, source)
    validate_output(Path("rows.csv"), True, model_directory)


def test_sigterm_leaves_no_partial_output(model_directory):
    command = [sys.executable, "-m", "evonet", "predict", model_directory, "-", "--out", "out.csv"]
    environment = os.environ | {"TMPDIR": str(model_directory)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=model_directory, env=environment) as process:
        process.stdin.write(b"a\n" + b"1\n" * 100_000)  # more than a pipe holds, so the command is reading
        process.stdin.flush()
        process.terminate()
        assert process.wait(20) == 143
    assert [path.name for path in model_directory.iterdir()] == ["best.evonet"]


def test_diagnostics_escape_control_characters_and_markup(capsys):
    print_diagnostics([Diagnostic("[/bold] :smile: \x1b[2J")])
    assert capsys.readouterr().err == "[/bold] :smile: \\x1b[2J\n"
