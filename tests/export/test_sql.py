"""The SQL export on tables as users have them."""

import re

import numpy as np
import pytest

from evonet.data.schema import Column
from evonet.errors import InputError
from evonet.export.exporter import export_model
from evonet.export.options import DIALECTS
from evonet.nets.lookups import KeyPart
from tests.export.builders import NetworkBuilder, make_regressor
from tests.export.models import MODELS
from tests.export.runtimes.databases import connect

INPUTS = (
    Column("amount", low=0, high=100),
    Column("seen", "date", low=19000, high=20000, is_wall_clock=True),
    Column("start", "time", low=0, high=1),
    Column("member", "category", ("yes", "no")),
    Column("branch", "category", ("7", "12", "30")),
    Column("v1", "category", ("a", "b", "c")),  # also the name of a variable of the query
)
ROWS = "(1, 12, '2023-03-01 08:00:00', '06:30:00', true, 7, 'b'), (2, NULL, NULL, NULL, false, 12, ' a ')"
ENCODED_ROWS = [[12, 19417 + 8 / 24, 6.5 / 24, 0, 0, 1], [np.nan, np.nan, np.nan, 1, 1, 0]]


@pytest.fixture(scope="module", params=DIALECTS)
def database(request):
    with connect(request.param) as connection:
        yield request.param, connection


@pytest.fixture(scope="module")
def model():
    return make_regressor(
        NetworkBuilder(0, INPUTS).add_lookups([KeyPart.from_cycle(1, 1 / 24, 24, "hour")]), "linear"
    )


def create_view(database, model, directory, table):
    dialect, connection = database
    export_model(model, "sql", directory / "m.sql", dialect=dialect, table=table, keep=["id"])
    connection.execute(f'CREATE VIEW "scored {len(table)}" AS {(directory / "m.sql").read_text()}')
    return lambda: connection.execute(f'SELECT * FROM "scored {len(table)}" ORDER BY id').fetchall()


def test_a_view_scores_the_current_rows_of_natively_typed_columns(database, model, tmp_path):
    _, connection = database
    types = 'id INTEGER, amount INTEGER, seen TIMESTAMP, "start" TIME, member BOOLEAN, branch FLOAT, v1 TEXT'
    connection.execute(f'CREATE TABLE "it\'s ""new""; --" ({types})')
    read_view = create_view(database, model, tmp_path, 'it\'s "new"; --')
    assert read_view() == []
    connection.execute(f'INSERT INTO "it\'s ""new""; --" VALUES {ROWS}')
    np.testing.assert_allclose(
        read_view(), np.column_stack([[1, 2], model.predict(np.array(ENCODED_ROWS))]), 1e-9
    )


def test_a_table_of_text_as_imported_from_csv_gives_the_same(database, model, tmp_path):
    _, connection = database
    columns = ", ".join(f'"{column.name}" TEXT' for column in INPUTS)
    connection.execute(f"CREATE TABLE imported (id INTEGER, {columns})")
    rows = (
        "(1, '12', '2023-03-01T08:00:00+02:00', '06:30', 'yes', '7', 'b'), (2, '', '', '', 'no', '12', 'a')"
    )
    connection.execute(f"INSERT INTO imported VALUES {rows}")
    predictions = [prediction for _, prediction in create_view(database, model, tmp_path, "imported")()]
    np.testing.assert_allclose(predictions, model.predict(np.array(ENCODED_ROWS))[:, 0], 1e-9)


def test_sqlite_avoids_comparing_the_constants_of_a_large_network_pairwise(tmp_path):
    export_model(MODELS["typical"], "sql", tmp_path / "m.sql")
    assert 0 < len(re.findall(r"v\d+ \* \(?-?\d", (tmp_path / "m.sql").read_text())) <= 2000


def test_an_absent_column_is_an_error(database, model, tmp_path):
    _, connection = database
    connection.execute("CREATE TABLE few (id INTEGER)")
    with pytest.raises(Exception, match="amount"):
        create_view(database, model, tmp_path, "few")()


@pytest.mark.parametrize(
    ("format", "options", "message"),
    [
        ("sql", {"dialect": "postgres"}, "Did you mean 'postgresql'"),
        ("sql", {"keep": ["Prediction"]}, "name of an output"),
        ("sql", {"table": "a..b"}, "--table"),
        ("c", {"dialect": "duckdb"}, "only to --format sql"),
        ("sql", {"package": "a"}, "only to --format java"),
        ("java", {"package": "com.new"}, "not a Java package"),
    ],
)
def test_an_invalid_option_is_rejected(format, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        export_model(MODELS["pnn"], format, tmp_path / "out", **options)
