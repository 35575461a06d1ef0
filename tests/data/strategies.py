"""Hypothesis strategies for fields and files that are close to valid."""

from hypothesis import strategies as st

_FRAGMENTS = (
    *"0123456789.,-+/:% $€()'\"eETZWQ٣３²\t\0@",
    *(
        "00",
        "12",
        "24",
        "31",
        "99",
        "000",
        "1e999",
        "2024",
        "0000",
        "9999",
        "inf",
        "nan",
        "NA",
        "true",
        "Total",
    ),
    *(
        "Jan",
        "Feb-29",
        "Mon ",
        "PM",
        "+01:00",
        "UTC",
        "W53",
        "2024-01-31",
        "03/04/25",
        " 10:30",
        "\u00a0",
        "−",
    ),
)
FIELDS = st.one_of(st.lists(st.sampled_from(_FRAGMENTS), max_size=6).map("".join), st.text(max_size=6))


@st.composite
def _build_file(draw):
    width = draw(st.integers(1, 3))
    regular_rows = st.lists(st.one_of(FIELDS, st.integers(0, 9).map(str)), min_size=width, max_size=width)
    rows = draw(
        st.lists(st.one_of(regular_rows, regular_rows, st.lists(FIELDS, max_size=width)), max_size=12)
    )
    delimiter = draw(st.sampled_from([",", ";", "\t", " ", ", "]))
    newline = draw(st.sampled_from(["\n", "\r\n", "\r"]))
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return newline.join(delimiter.join(row) for row in rows).encode(encoding, "replace")


FILES = _build_file()
