import io
import zipfile
from datetime import date, datetime, time, timedelta

import pytest
import xlsxwriter

from streamguard.core.errors import SettingsError, StreamguardError

T0, T1 = "2024-01-31T13:00:00", "2024-01-31T14:00:00"
M0, M1 = map(datetime.fromisoformat, (T0, T1))
HEAT = [(T0, "heat", 1.5), (T1, "heat", 2.0)]
PLAIN = [["time", "heat"], [M0, 1.5], [M1, 2]]


def workbook(corner=(0, 0), **sheets):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        formats = {datetime: "dd/mm/yyyy hh:mm", date: "mm-dd-yy", time: "hh:mm"}
        formats = {kind: book.add_format({"num_format": text}) for kind, text in formats.items()}
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows, corner[0]):
                for column, cell in enumerate(cells, corner[1]):
                    sheet.write(row, column, cell, formats.get(type(cell)))
            if name == "hidden":
                sheet.hide()
    return buffer.getvalue()


SAVED = {
    "plain": PLAIN,
    "titles and units": [["Boiler house"], [], ["Exported", M1], PLAIN[0], [None, "°C"], *PLAIN[1:]],
    "date and time apart": [["Date", "Time", "heat"], [M0.date(), M0.time(), 1.5], [M1.date(), M1.time(), 2]],
    "typed as text": [PLAIN[0], ["31.01.2024 13:00", "1,5"], [M1, 2]],
    "empty rows and columns": [["time", None, "heat"], [M0, None, 1.5], [], [M1, None, 2]],
    "newest first": [PLAIN[0], PLAIN[2], PLAIN[1]],
    "header again": [*PLAIN[:2], PLAIN[0], PLAIN[2]],
    "an index": [[None, *PLAIN[0]], [0, *PLAIN[1]], [1, *PLAIN[2]]],
    "remarks": [["time", "heat", "note", "on"], [M0, 1.5, "fine", True], [M1, 2, None, False]],
}


@pytest.mark.parametrize("corner", [(0, 0), (3, 2)])
@pytest.mark.parametrize("form", SAVED)
def test_a_sheet_reads_as_the_clean_table(from_files, form, corner):
    assert from_files(workbook(corner, data=SAVED[form]))[:2] == (HEAT, [])


def test_numbers_keep_every_digit_beside_text(from_files):
    numbers = [1.234567890123e-12, "n/a", 0.123456789012345, 3e22]
    readings = from_files(workbook(data=[["leak"], *([number] for number in numbers)])).readings
    assert [value for *_, value in readings] == [1.234567890123e-12, None, 0.123456789012345, 3e22]


def test_numbered_devices_are_named_as_in_csv(from_files):
    rows = [["time", "device", "channel", "heat"], [M0, "007", 1, 5], [M0, "010", 2, 6]]
    names = [name for _, name, _ in from_files(workbook(data=rows)).readings]
    assert names == ['heat{channel="1",device="007"}', 'heat{channel="2",device="010"}']


def test_a_bad_row_is_named_by_its_number_in_the_sheet(from_files):
    content = workbook((2, 1), data=[["Title"], *PLAIN[:2], [], PLAIN[0], ["Total", 9], PLAIN[2]])
    assert from_files(content)[:2] == (HEAT, [(8, "bad_time")])


def test_sheets_of_notes_and_hidden_ones_are_left_out(from_files):
    notes = [["Site", "Mill"], ["Serial", 77], ["Height", 12], ["Depth", 3], ["Made", M0]]
    assert from_files(workbook(notes=notes, empty=[], data=PLAIN, hidden=PLAIN))[:2] == (HEAT, [])


def hours(first):
    return [PLAIN[0], *([M0 + timedelta(hours=hour), hour + 0.5] for hour in range(first, first + 5))]


def test_sheets_that_follow_each_other_are_one_history(from_files):
    readings = from_files(workbook(jan=hours(0), feb=hours(5))).readings
    assert [reading[1:] for reading in readings] == [("heat", hour + 0.5) for hour in range(10)]


def test_sheets_of_the_same_times_are_series_of_their_own(from_files):
    names = [name for _, name, _ in from_files(workbook(north=hours(0), south=hours(0))).readings]
    assert names == ['heat{sheet="north"}'] * 5 + ['heat{sheet="south"}'] * 5


def test_different_tables_need_a_choice(from_files):
    content = workbook(wind=[["time", "speed"], [M0, 1], [M1, 2]], boiler=PLAIN)
    with pytest.raises(StreamguardError, match='"wind", "boiler"; choose one with --sheet'):
        from_files(content)
    assert from_files(content, sheet="boiler").readings == HEAT
    with pytest.raises(SettingsError, match='no sheet "pump", but "wind", "boiler"'):
        from_files(content, sheet="pump")


def zipped():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", "value\n1\n")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (zipped, "is no workbook"),
        (lambda: workbook(data=PLAIN)[:-300], "is no workbook"),
        (lambda: workbook(data=[["only", "words"]]), "no sheet with a table"),
        (lambda: workbook(data=[*PLAIN, *[[]] * 9000, [None] * 9000 + [1]]), "reaches to MHE9004, past the limit"),
        (lambda: workbook(data=[["time", "a"], [45322, 1], [45323, 2]]), "--time-unit excel"),
    ],
)
def test_what_cannot_be_read_names_the_cause(from_files, make, cause):
    with pytest.raises(StreamguardError, match=cause):
        from_files(make())
