import contextlib
import io
import signal
import subprocess
import sys

import pytest

from evonet.cli.main import main


@pytest.fixture
def call_cli(monkeypatch, capsys):
    """Return a function like `run_cli` that calls the entry point in this process."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # pytest keeps its own handlers

    def call_main(*arguments, expected_status=0, cwd=".", input=""):
        monkeypatch.setattr(sys, "argv", ["evonet", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(input.encode())))
        with contextlib.chdir(cwd), pytest.raises(SystemExit) as exit_info:
            main()
        stdout, stderr = capsys.readouterr()
        assert (exit_info.value.code or 0) == expected_status, stdout + stderr
        return subprocess.CompletedProcess(arguments, expected_status, stdout, stderr)

    return call_main
