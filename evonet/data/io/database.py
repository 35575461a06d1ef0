"""Reading the result of a SQL query. No message from here contains the URL's password."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evonet.config.data import ReadOptions
from evonet.data.conversion import from_objects
from evonet.data.io.credentials import redact_message
from evonet.data.table import Table, normalize_column_names
from evonet.errors import InputError, format_suggestion

_BATCH_ROWS = 20_000


def read_sqlite_file(path: Path, source: str, options: ReadOptions) -> Iterator[Table]:
    import sqlalchemy

    # Not formatted as a string, in which a ? in the file's name would start the parameters.
    return read_query(sqlalchemy.URL.create("sqlite", database=str(path)), source, options)


def read_query(url: Any, source: str, options: ReadOptions) -> Iterator[Table]:
    """Yield the result of `options.query` at `url` in at least one chunk. Nothing is committed."""
    for chunk_index, (header, rows) in enumerate(_fetch_batches(url, source, options.query)):
        names, diagnostics = normalize_column_names(header, source)
        columns = {name: from_objects([row[index] for row in rows]) for index, name in enumerate(names)}
        yield Table(columns, len(rows), source, () if chunk_index else tuple(diagnostics), options)


def _fetch_batches(url: Any, name: str, query: str | None) -> Iterator[tuple[list[str], list[Any]]]:
    """Yield the column names with each batch of rows."""
    import sqlalchemy

    if re.match(r"(?i)(https?|ftp|s3|gs|file)://", str(url)):
        raise InputError(f"{name} is not a database URL. Download the file, and give its path.")
    try:
        parsed_url = sqlalchemy.make_url(url)
        if "@" in (parsed_url.host or ""):  # the rest of the password, which must not be looked up as a host
            raise InputError(f"The password in {name} holds an @. Write it as %40.")
        is_sqlite = parsed_url.get_backend_name() == "sqlite"
        if is_sqlite and "uri" not in parsed_url.query and not Path(parsed_url.database or "").is_file():
            hint = (
                " For a file with ? in its name, give its path instead of a URL." if "?" in str(url) else ""
            )
            raise InputError(f"There is no database file at {name}.{hint}")  # connecting would create one
        engine = sqlalchemy.create_engine(parsed_url, poolclass=sqlalchemy.NullPool)
        with engine.connect() as connection:
            if is_sqlite:  # its driver commits some statements by itself
                connection.exec_driver_sql("PRAGMA query_only = ON")
            if engine.driver == "psycopg":
                _load_dates_as_text(connection)
            if not query:
                tables = sqlalchemy.inspect(connection).get_table_names()
                hint = f" {format_suggestion('', tables)}" if tables else ""
                raise InputError(f"Specify what to read from {name}, as in --query 'SELECT * FROM t'.{hint}")
            streaming = connection.execution_options(stream_results=True, no_parameters=True)
            result = streaming.exec_driver_sql(query)
            header = list(result.keys())
            yield header, list(result.fetchmany(_BATCH_ROWS))
            while rows := result.fetchmany(_BATCH_ROWS):
                yield header, list(rows)
    except InputError:
        raise
    except ImportError as error:
        raise InputError(f"Reading {name} needs the database driver {error.name!r}. Install it.") from None
    except (sqlalchemy.exc.SQLAlchemyError, TypeError, ValueError) as error:
        cause = redact_message(str(getattr(error, "orig", None) or error), str(url))
        raise InputError(f"Cannot read {name}: {cause}. Check the URL and --query.") from None


def _load_dates_as_text(connection: Any) -> None:
    """Fetch PostgreSQL's dates as ISO text: psycopg fails on `infinity`, which Python cannot represent."""
    adapters = connection.connection.driver_connection.adapters
    text_loader = adapters.get_loader(adapters.types["text"].oid, 0)
    for type_name in ("date", "timestamp", "timestamptz"):
        adapters.register_loader(type_name, text_loader)
    connection.exec_driver_sql("SET LOCAL DateStyle = ISO")
