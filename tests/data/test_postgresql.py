import numpy as np

from evonet.config.data import ReadOptions
from evonet.data.io.sources import read_table
from evonet.data.parsing.columns import parse_column
from tests.export.runtimes.databases import start_postgresql

QUERY = """
SELECT * FROM (VALUES
    (DATE '1970-01-02', TIMESTAMPTZ '1970-01-01 12:00+00', 1.125::numeric, '2,5'),
    (DATE 'infinity', TIMESTAMPTZ '-infinity', NULL, '3,5')
) AS t (day, time, dose, note)
"""


def test_infinite_dates_are_missing_and_decimals_keep_their_value():
    with start_postgresql() as directory:
        url = f"postgresql+psycopg://test@/postgres?host={directory}&options=-cTimeZone%3DUTC"
        table = read_table(url, ReadOptions(query=QUERY))
    for name, kind, value in (("day", "date", 1), ("time", "date", 0.5), ("dose", "number", 1.125)):
        parsed = parse_column(table, name)
        assert parsed.column.kind == kind
        np.testing.assert_array_equal(parsed.values, [value, np.nan])
