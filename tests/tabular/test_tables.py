import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write

from cpgtrace import InputError
from cpgtrace.tabular.tables import open_table, read_table, whole_table
from cpgtrace.tabular.values import to_numbers, without_missing

ROWS = [["007", "NA", "1.5"], ["b", "two words", "2"], ["c", "", "3"]]
CLEAN = "id,word,number\n007,NA,1.5\nb,two words,2\nc,,3\n"
SAVED = {
    "clean": CLEAN,
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
    "title and blank rows": "My table,,\n,,\n" + CLEAN.replace("b,", ",,\n\nb,") + "\n,,\n",
    "comments": "".join(f"# line {i}, of many\n" for i in range(90)) + CLEAN.replace("b,", "# checked\nb,"),
    "padded quotes": CLEAN.replace(",", ", ").replace("two words", '"two words"'),
    "trailing separators": CLEAN.replace("\n", ",\n").replace("number,", "number"),
    "Illumina's sections": "[Header],,\nDate,1,2\nName,x,3\n[Data],,\n" + CLEAN,
    "track line": 'track name="a b" description="c, d"\n' + CLEAN.replace(",", "\t"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_is_the_same_however_it_was_saved(tmp_path, form):
    table = read_table(write(tmp_path / "t.txt.gz", gzip.compress(SAVED[form].encode())), "a table")
    assert (list(table), table.to_numpy().tolist()) == (["id", "word", "number"], ROWS)


@pytest.mark.parametrize("above", ["", "\ufeff", "# made today\n", "id,word,number\n"])
def test_an_optional_header_never_costs_the_first_row(tmp_path, above):
    path = write(tmp_path / "t.csv", above + CLEAN.partition("\n")[2])
    with open_table(path, "a table", header="optional") as layout:
        assert whole_table(layout).to_numpy().tolist() == ROWS


def test_a_workbooks_tab_of_notes_is_passed_over(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Read me": ["Made by the lab", "Ask us"]}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame(ROWS, columns=["id", "word", "number"]).to_excel(book, sheet_name="Data", index=False, startrow=2)
    assert read_table(tmp_path / "t.xlsx", "a table").to_numpy().tolist() == ROWS


def test_a_quote_that_is_never_closed_does_not_swallow_the_rows_below(tmp_path):
    with pytest.raises(InputError, match="never closed"):
        read_table(write(tmp_path / "t.csv", "id,note\n" + "a,b\n" * 70 + 'c,"5 inch\nd,e\n'), "a table")


words = st.text('ab ,;"\né', max_size=6).map(lambda word: f"x{word}x")


@given(st.lists(st.lists(words, min_size=3, max_size=3), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_whatever_a_csv_writer_quotes_is_read_back(tmp_path_factory, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL).writerows([["a", "b", "c"], *rows])
    path = write(tmp_path_factory.getbasetemp() / "quoted.csv", text.getvalue())
    assert read_table(path, "a table").to_numpy().tolist() == rows


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,200", "950"], [1200, 950]),
        (["1,200", "0,95"], [1.2, 0.95]),
        (["1,234", "2.5", "1,234,567.5"], [1234, 2.5, 1234567.5]),
        (["<1E-16", "12 %", "\N{MINUS SIGN}3", "1e+05"], [1e-16, 12, -3, 1e5]),
        ([".", "NA", "<NA>", "#N/A", "", "1"], [np.nan] * 5 + [1]),
    ],
)
def test_numbers_are_read_as_they_were_meant(cells, numbers):
    np.testing.assert_array_equal(to_numbers(pd.Series(cells)), numbers)


@pytest.mark.parametrize(("cells", "cause"), [(["1", "high"], "'high' is not"), (["1,234", "2,345"], "or thousands")])
def test_a_word_or_a_doubtful_comma_is_no_number(cells, cause):
    with pytest.raises(ValueError, match=cause):
        to_numbers(pd.Series(cells))


def test_none_can_be_a_category():
    assert without_missing(pd.Series(["None", "NA", ".", "-"])).dropna().tolist() == ["None", "-"]
