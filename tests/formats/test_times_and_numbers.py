import random
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from streamguard.core.errors import StreamguardError

INSTANT = "2024-01-31T13:05:00"


def table(*times, header="timestamp"):
    return f"{header};value\n" + "".join(f"{time};1\n" for time in times)


def times_of(result):
    return [time for time, *_ in result.readings]


@pytest.mark.parametrize(
    "text",
    [
        *("1706706300", "1706706300000", "1706706300000000", "1706706300000000000", "1706706300.0", "1.7067063E+09"),
        *("2024-01-31T13:05:00Z", "2024-01-31 13:05", "2024-01-31T18:35:00+05:30", "2024-01-31 08:05:00-0500"),
        *("2024-01-31 14:05:00+01", "2024-01-31 13:05:00.000 +0000 UTC", "2024-01-31T14:05:00+01:00[Europe/Paris]"),
        *("2024/1/31 13:05", "20240131T130500Z", "20240131130500", "202401311305", "2024-01-31_13-05-00"),
        *("31/01/2024 13:05", "1/31/2024 1:05 PM", "1/31/24, 1:05:00\u202fp.m.", "31.01.2024 13:05:00,000"),
        *("31 Jan 2024 13:05", "31-JAN-24 13:05", "January 31st, 2024 at 1:05 pm", "Wed Jan 31 13:05:00 2024"),
        *("Wed, 31 Jan 2024 08:05:00 EST", "Wed Jan 31 2024 14:05:00 GMT+0100 (CET)", "31/Jan/2024:13:05:00 +0000"),
        *("13:05 31/01/2024", "2024年1月31日 13:05", "45322.5451388889"),
    ],
)
def test_spellings_of_one_instant(from_both, text):
    assert from_both(table(text))[:2] == ([(INSTANT, "value", 1.0)], [])


@pytest.mark.parametrize(
    "text",
    [
        *("2023-02-29", "2024-13-01", "2024-01-01 25:00", "2024-01-01 10:61", "9999-12-31", "2024-032", "1e30"),
        *("9" * 30, "2024-01-01 00:00 - 01:00", "2024-01-01 10:00 11:00"),
    ],
)
def test_what_is_no_time_is_rejected(from_both, text):
    assert from_both(table(INSTANT, text)).rejects == [(3, "bad_time")]


@pytest.mark.parametrize(
    ("header", "text", "wanted"),
    [
        ("year", "1871", "1871-01-01T00:00:00"),
        ("Year", "1871.0", "1871-01-01T00:00:00"),
        ("time", "1871", "1871-01-01T00:00:00"),
        ("Month", "1949-02", "1949-02-01T00:00:00"),
        ("date", "20240131", "2024-01-31T00:00:00"),
        ("date", "45322", "2024-01-31T00:00:00"),
        ("date;hour", "2024-01-31;24", "2024-02-01T00:00:00"),
        ("Time;Date", "12:05 AM;31/1/2024", "2024-01-31T00:05:00"),
        ("year;month;day;hour", "2024;1;31;5", "2024-01-31T05:00:00"),
        ("date", "202401", "2024-01-01T00:00:00"),
        ("Date;Time", "2024-01-31 00:00:00;13:05", INSTANT),
        ("Date;Time", "31/01/2024;13.05.00", INSTANT),
        ("Date;Time;AM/PM", "2024-01-31;1:05;PM", INSTANT),
        ("time;tz", "2024-01-31 08:05;EST", INSTANT),
        ("time;utc_offset", "2024-01-31 14:05;+01:00", INSTANT),
        ("time;tz", "2024-01-31 13:05Z;EST", INSTANT),
        ("Time (min)", "1.5", "1970-01-01T00:01:30"),
        ("time [h]", "0.75", "1970-01-01T00:45:00"),
        ("seconds", "1871", "1970-01-01T00:31:11"),
        ("Time (ms)", "1500", "1970-01-01T00:00:01.500"),
        ("time", "1706706300.123456789", f"{INSTANT}.123456789"),
        ("Date-Time (EST)", "2024-01-31 08:05", INSTANT),
        ("time [Asia/Tokyo]", "2024-01-31 22:05", INSTANT),
        ("time (UTC+9)", "2024-01-31 13:05Z", INSTANT),
        ("time", "0001-01-01T00:00:00Z", None),
    ],
)
def test_the_header_says_how_a_time_is_meant(from_both, header, text, wanted):
    assert from_both(table(text, header=header))[:2] == ([(wanted, "value", 1.0)], [])


def test_random_times_equal_pythons(from_stream):
    draw = random.Random(0)
    start = datetime(1700, 1, 1, tzinfo=UTC)
    moments = [start + timedelta(microseconds=draw.randrange(17 * 10**15)) for _ in range(3000)]
    texts = [
        each.astimezone(timezone(timedelta(minutes=draw.randrange(-720, 840, 15)))).isoformat() for each in moments
    ]
    assert [datetime.fromisoformat(time + "Z") for time in times_of(from_stream(table(*texts)))] == moments


def test_random_numbers_equal_pythons(from_stream):
    draw = random.Random(0)
    values = [draw.uniform(-1, 1) * 10.0 ** draw.randint(-25, 25) for _ in range(20_000)]
    texts = [form.format(value) for value in values for form in ("{!r}", "{:.3f}", "{:.18e}", "{:.17g}")]
    texts += ["9007199254740993", "9007199254740993.0", "4503599627370496.5", "5e-324", "1e308", "+.5", "5.", "-0"]
    assert [value for *_, value in from_stream("\n".join(["value", *texts])).readings] == list(map(float, texts))


@pytest.mark.parametrize(("decimal", "marks"), [("point", ",."), ("comma", ".,")])
@pytest.mark.parametrize("form", ["{}", "{} °C", "${}", "{}%", "{} kWh/day2"])
def test_random_numbers_with_thousands_and_units(from_stream, decimal, marks, form):
    draw = random.Random(0)
    values = [round(draw.uniform(0, 1) * 10 ** draw.randrange(12), 2) * (-1) ** step for step in range(500)]
    wrong = ["1234,567.5", "1,23,4.5", "0,123.5", ",123.5", "1,234,5678.5", "1.5,123.5"]
    texts = [form.format(text.translate(str.maketrans(",.", marks))) for text in [*map("{:,}".format, values), *wrong]]
    result = from_stream("time;a\n", *(f"1;{text}\n" for text in [*texts, "5 m°C"]), decimal=decimal)
    assert [value for *_, value in result.readings] == values
    assert len(result.rejects) == len(wrong) + 1


def test_the_order_of_day_and_month_is_settled_over_the_whole_file(from_files, from_stream):
    early = ["01/01/2024 00:00"] * 20_000 + ["02/01/2024 00:00"] * 20_000
    assert times_of(from_files(table(*early, "13/01/2024 00:00")))[-2] == "2024-01-02T00:00:00"
    assert times_of(from_files(table(*early, "02/13/2024 00:00")))[-2] == "2024-02-01T00:00:00"
    assert times_of(from_files(table("02/01/2024"), table("13/01/2024")))[0] == "2024-01-02T00:00:00"
    for read, last in ((from_files, "03/01/2024"), (from_stream, "13/01/2024")):
        with pytest.raises(StreamguardError, match=r'"02/01/2024" may have .* --date-order'):
            read(table("02/01/2024", last))
    assert times_of(from_stream(table("31/01/2024", "01/02/2024")))[1] == "2024-02-01T00:00:00"
    assert times_of(from_stream(table("02/01/2024"), date_order="mdy")) == ["2024-02-01T00:00:00"]


def test_one_stray_date_does_not_stop_the_rest(from_both):
    assert from_both(table(INSTANT, "02/01/2024", INSTANT, INSTANT)).rejects == [(3, "ambiguous")]


def test_a_short_year_that_may_come_first_is_not_guessed(from_files):
    content = table("24/01/15", "24/01/16", "24/01/17")
    with pytest.raises(StreamguardError, match="--date-order ymd"):
        from_files(content)
    assert times_of(from_files(content, date_order="ymd"))[0] == "2024-01-15T00:00:00"


def test_a_short_year_with_dashes_needs_evidence(from_files, from_stream, from_messages):
    for read in (from_files, from_stream):
        with pytest.raises(StreamguardError, match="--date-order ymd"):
            read(table("24-01-15 10:00", "24-01-15 11:00"))
    assert from_messages('{"time":"24-01-15 10:00","a":1}').rejects == [(0, "ambiguous")]
    assert times_of(from_files(table("14-01-24", "15-01-24")))[0] == "2024-01-14T00:00:00"


@pytest.mark.parametrize(("minutes", "copies"), [(60, 1), (40, 1), (15, 1), (1, 1), (10, 2)])
def test_a_repeated_hour_is_resolved_by_row_order(from_both, from_files, minutes, copies):
    moments = [datetime(2023, 11, 5, 2, tzinfo=UTC) + timedelta(minutes=step) for step in range(0, 420, minutes)]
    moments = [moment for moment in moments for _ in range(copies)]
    local = [f"{moment.astimezone(ZoneInfo('America/New_York')):%F %T}" for moment in moments]
    wanted = [f"{moment:%FT%T}" for moment in moments]
    assert times_of(from_both(table(*local), timezone="America/New_York")) == wanted
    assert times_of(from_files(table(*local[::-1]), timezone="America/New_York")) == wanted


def test_a_time_that_the_clocks_skipped_is_rejected(from_both):
    result = from_both(table("2024-03-10 01:30", "2024-03-10 02:30"), timezone="America/New_York")
    assert (times_of(result), result.rejects) == (["2024-03-10T06:30:00"], [(3, "bad_time")])


def test_a_message_in_a_repeated_hour_is_placed_by_its_own_stamp(from_messages):
    message = '{"time":"2023-11-05 01:30","value":1}'
    for stamp, wanted in ((1699162200_000, "05:30"), (1699165800_000, "06:30")):
        assert times_of(from_messages(message, stamp=stamp, timezone="America/New_York")) == [f"2023-11-05T{wanted}:00"]
