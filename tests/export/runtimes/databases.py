"""Runs SQL exports in SQLite, DuckDB and a private PostgreSQL server, and workbooks in LibreOffice."""

import math
import os
import shutil
import sqlite3
import subprocess
import tempfile
import warnings
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import openpyxl
import psycopg
from openpyxl.formula.translate import Translator

from evonet.export.formulas.dialects import quote_identifier
from evonet.export.formulas.excel import UNIX_EPOCH_SERIAL
from evonet.export.formulas.series import get_period_columns
from tests.export.runtimes.harness import export_cases, flatten_named_outputs, require_tool, run_command

_MAX_READ_COLUMNS = 70  # enough for the inputs and outputs


@contextmanager
def start_postgresql():
    """Start a server that listens only on a socket in its own directory, and yield that directory."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
    pg_ctl = installed[-1] if installed else require_tool("pg_ctl")
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)

        def control_server(*arguments):
            command = [pg_ctl, "--silent", "--pgdata", f"{directory}/data", *arguments]
            subprocess.run(command, user=user, cwd=directory, check=True, stdout=subprocess.DEVNULL)

        control_server("initdb", "-o", "--username=test --encoding=UTF8 --no-locale --no-sync --auth=trust")
        options = f"-c listen_addresses='' -c unix_socket_directories={directory} -c fsync=off -c jit=off"
        control_server("start", "--wait", "--log", f"{directory}/server.log", "-o", options)
        try:
            yield directory
        finally:
            control_server("stop", "--mode", "immediate")


@contextmanager
def connect(dialect):
    if dialect == "postgresql":
        with (
            start_postgresql() as directory,
            psycopg.connect(host=directory, user="test", dbname="postgres", autocommit=True) as connection,
        ):
            yield connection
    elif dialect == "duckdb":
        with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as connection:
            yield connection
    else:
        with closing(sqlite3.connect(":memory:")) as connection:
            yield connection


def run_sql(directory, cases, dialect):
    files = export_cases(directory, cases, "sql", ".sql", dialect=dialect, keep=["row id"])
    placeholder = "%s" if dialect == "postgresql" else "?"
    actual = {}
    with connect(dialect) as connection:
        for (name, case), file in zip(cases.items(), files, strict=True):
            columns = case.model.schema.inputs
            types = ["TEXT" if column.kind == "category" else "DOUBLE PRECISION" for column in columns]
            definitions = [f"{quote_identifier(c.name)} {t}" for c, t in zip(columns, types, strict=True)]
            connection.execute(f"CREATE TABLE input ({', '.join(['"row id" INTEGER', *definitions])})")
            values = ", ".join([f"({', '.join([placeholder] * (len(columns) + 1))})"] * len(case.rows))
            rows = [[index, *(row[column.name] for column in columns)] for index, row in enumerate(case.rows)]
            connection.execute(f"INSERT INTO input VALUES {values}", [value for row in rows for value in row])
            cursor = connection.execute((directory / file).read_bytes().decode())
            names = [description[0] for description in cursor.description]
            results = sorted(cursor.fetchall())
            actual[name] = [
                flatten_named_outputs(case, dict(zip(names, row, strict=True))) for row in results
            ]
            connection.execute("DROP TABLE input")
    return actual


def recalculate_workbooks(directory, files):
    """Return the rows of each workbook's first sheet, as LibreOffice calculates them."""
    profile = f"-env:UserInstallation={(directory / 'profile').as_uri()}"
    command = (
        require_tool("soffice"),
        profile,
        "--headless",
        "--convert-to",
        "xlsx",
        "--outdir",
        "calculated",
    )
    run_command(directory, *command, *files)
    sheets = []
    for file in files:
        with (
            warnings.catch_warnings(action="ignore"),
            closing(  # a far row's date is out of range
                openpyxl.load_workbook(directory / "calculated" / file, read_only=True, data_only=True)
            ) as workbook,
        ):
            sheets.append(list(workbook["Predict"].iter_rows(max_col=_MAX_READ_COLUMNS, values_only=True)))
    return sheets


def enter_rows(path, columns, rows):
    """Type `rows` into the workbook, and fill its formulas down as a user would."""
    workbook = openpyxl.load_workbook(path)
    sheet = workbook["Predict"]
    for row_number in range(sheet.max_row + 1, len(rows) + 2):
        for cell in sheet[2][len(columns) :]:
            if cell.value:
                target = sheet.cell(row_number, cell.column)
                target.value = Translator(cell.value, cell.coordinate).translate_formula(target.coordinate)
    for row_number, row in enumerate(rows, 2):
        for column_number, (column, value) in enumerate(zip(columns, row, strict=True), 1):
            cell = sheet.cell(row_number, column_number)
            if isinstance(value, float) and not math.isfinite(value):
                value = None if math.isnan(value) else "n/a"
            elif column.kind == "date" and isinstance(value, float):
                value += UNIX_EPOCH_SERIAL
                cell.number_format = "General"  # a far row is not a valid date
            cell.value = value
            if isinstance(value, str):
                cell.data_type = "s"
    workbook.save(path)


def get_sheet_inputs(model):
    return get_period_columns(model) if model.series else model.schema.inputs


def run_xlsx(directory, cases):
    files = export_cases(directory, cases, "xlsx", ".xlsx")
    for case, file in zip(cases.values(), files, strict=True):
        rows = [list(row.values()) for row in case.rows]
        if case.model.series:
            rows = [[value for window in row for value in window] for row in rows]
        enter_rows(directory / file, get_sheet_inputs(case.model), rows)
    actual = {}
    for (name, case), sheet in zip(cases.items(), recalculate_workbooks(directory, files), strict=True):
        start = len(get_sheet_inputs(case.model))
        rows = [row[start:] for row in sheet[1 : len(case.rows) + 1]]
        if case.model.schema.classes:
            actual[name] = [(label or None, numbers[: len(case.columns)]) for label, *numbers in rows]
        else:
            actual[name] = [(None, row[: len(case.columns)]) for row in rows]
    return actual
