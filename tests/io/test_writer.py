import datetime
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from cpa import read_concordance, write_table
from cpa.io.writer import OUTPUT_SUFFIXES
from hypothesis import given
from hypothesis import strategies as st
from support import raises_cpa_error

SPECIAL_CELLS = [
    "=1+1",
    "- and",
    "+so",
    "@x",
    "'=kept",
    '"Go',
    "“curly”",
    "a\tb\nc",
    "1.10",
    "http://example.org",
    "{=1}",
]


def make_table(cells):
    return pl.DataFrame({"left": cells, "node": "fired", "right": "him", "=odd": "a"})


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".jsonl", ".parquet"])
def test_write_table_round_trips_special_cells(suffix):
    write_table(make_table(SPECIAL_CELLS), f"a{suffix}")
    assert read_concordance(f"a{suffix}").table.equals(make_table(SPECIAL_CELLS))


CELL_STRATEGY = st.one_of(
    st.none(),
    st.text("a\"'=-,;|\t\n\r é1😀_x0D<&#", min_size=1),
    st.sampled_from(
        [*SPECIAL_CELLS, "_x000D_", "NA", "#NAME?", "1", "left", "\x01", "\u2028", "<r>a</r>"]
    ),
)


@pytest.mark.parametrize("suffix", OUTPUT_SUFFIXES)
@pytest.mark.parametrize("is_chunked", [False, True])
def test_write_table_round_trips_any_text(suffix, is_chunked):
    @given(st.lists(st.tuples(CELL_STRATEGY, CELL_STRATEGY, CELL_STRATEGY), min_size=1, max_size=4))
    def check_round_trip(rows):
        table = pl.DataFrame(
            rows, dict.fromkeys(["left", "right", "note"], pl.String), orient="row"
        )
        table.insert_column(1, pl.Series("node", ["fired"] * len(rows)))
        write_table(table.iter_slices(2) if is_chunked else table, f"a{suffix}")
        assert read_concordance(f"a{suffix}").table.rows() == table.rows()

    check_round_trip()


def test_write_table_round_trips_numbers_and_times_in_workbook():
    second = datetime.timedelta(seconds=1)
    start = datetime.datetime(1900, 3, 1)
    datetimes = st.integers(0, 2**32).map(lambda seconds: start + seconds * second)
    column_strategies = [
        st.integers(-(10**14), 10**14),
        st.integers(-9999, 9999).map(lambda number: number / 4),
        st.booleans(),
        st.dates(start.date()),
        st.one_of(datetimes, st.just(start)),
        datetimes.map(datetime.datetime.time),
        st.integers(1, 10**6).map(lambda seconds: seconds * second),
    ]

    @given(st.lists(st.tuples(*column_strategies), min_size=1, max_size=3))
    def check_round_trip(rows):
        values = pl.DataFrame(rows, orient="row")
        write_table(make_table(["a"] * len(rows)).hstack(values), "a.xlsx")
        actual = read_concordance("a.xlsx").table.select(values.columns)
        assert actual.cast(values.schema).equals(values) and pl.String not in actual.dtypes

    check_round_trip()


def test_write_table_stores_values_outside_excel_range_as_text():
    table = make_table(["a"]).with_columns(day=datetime.date(1611, 5, 2), id=10**17 + 1)
    write_table(table, "a.xlsx")
    assert read_concordance("a.xlsx").table["day", "id"].row(0) == ("1611-05-02", str(10**17 + 1))


def test_write_table_omits_decimal_point_of_integral_float():
    write_table(make_table(["a", "b"]).with_columns(count=pl.Series([-1.0, 1.5])), "a.csv")
    assert read_concordance("a.csv").table["count"].to_list() == ["-1", "1.5"]


def test_write_table_escapes_formulas_and_adds_bom_in_csv():
    write_table(make_table(["=1+1", "-5"]), "a.csv")
    assert (
        Path("a.csv").read_text()
        == "\ufeffleft,node,right,'=odd\n'=1+1,fired,him,a\n-5,fired,him,a\n"
    )


def test_write_table_keeps_cell_types_in_workbook():
    write_table(
        make_table(SPECIAL_CELLS).with_columns(count=3, day=datetime.date(2020, 1, 2)), "a.xlsx"
    )
    sheet = openpyxl.load_workbook("a.xlsx").active
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert (sheet["E2"].value, sheet["F2"].value) == (3, datetime.datetime(2020, 1, 2))


def test_write_table_rejects_oversized_cell_and_unknown_suffix():
    with raises_cpa_error("32,767 characters"):
        write_table(make_table(["😀" * 20_000]), "a.xlsx")
    with raises_cpa_error("must end in one of"):
        write_table(make_table(["a"]), "a.doc")
