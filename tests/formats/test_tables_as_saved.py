"""Tables as people and programs save them."""

import logging
import random
from collections import Counter

import pytest

from streamguard.core.errors import SettingsError, StreamguardError

T0, T1, T2 = (f"2024-01-31T{hour}:00:00" for hour in (13, 14, 15))
CLEAN = [(T0, "a", 1.5), (T0, "b", -1200.25), (T1, "a", None), (T1, "b", 3.0)]
ROWS = f"{T0}Z,a,1.5\n{T0}Z,b,-1200.25\n{T1}Z,a,\n{T1}Z,b,3\n"
PLAIN = "timestamp,series,value\n" + ROWS

SAVED = {
    "plain": PLAIN,
    "no last line end": PLAIN.rstrip(),
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + PLAIN,
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "padding": PLAIN.replace(",", " , "),
    "capitals": "TIMESTAMP , Series,VALUE \n" + ROWS,
    "single quotes": "".join(", ".join(f"'{cell}'" for cell in line.split(",")) + "\n" for line in PLAIN.splitlines()),
    "pasted": f"```csv\n{PLAIN}```\n",
    "kept as text": PLAIN.replace("\n2", "\n'2"),
    "quoted": "".join(",".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in PLAIN.splitlines()),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands": PLAIN.replace("-1200.25", '"-1,200.25"'),
    "typographic minus": PLAIN.replace("-1200", "\u22121\u00a0200"),
    "separator line": "sep=;\n" + PLAIN.replace(",", ";"),
    "title": "Boiler house,,\n,,\n" + PLAIN,
    "comments": "# Exported: 2024-02-01\n# Site: 7\n" + PLAIN.replace("\n", "\n# checked, 2 of them\n", 2),
    "commented header": "# " + PLAIN,
    "units": "timestamp,series,value\nUTC,,kW\n" + ROWS,
    "two header rows": "Details,,Values\n" + PLAIN,
    "empty rows": PLAIN.replace("\n", "\n\n  \n,,\n"),
    "last separator": PLAIN.replace("\n", ",\n"),
    "remarks": PLAIN.replace("\n", ',"fine,\nthanks"\n').replace('"fine,\nthanks"', "Remarks", 1),
    "no header": ROWS,
    "header again": PLAIN.replace(f"{T1}Z,a", f"timestamp,series,value\n{T1}Z,a"),
    "another header": PLAIN.split(T1)[0] + f"value,time,series\n,{T1},a\n3,{T1},b\n",
    "date and time apart": "Date,Time,Sensor,Reading\n" + ROWS.replace("T", ",").replace("Z", ""),
    "row numbers": ",timestamp,series,value\n" + "".join(f"{n},{row}\n" for n, row in enumerate(ROWS.split())),
    **{f"missing as {word}": PLAIN.replace("a,\n", f"a,{word}\n") for word in ("NaN", "#N/A", "-", "null", "-inf")},
}


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_table_reads_as_the_clean_one(from_both, form):
    assert from_both(SAVED[form])[:2] == (CLEAN, [])


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_read_when_named_and_refused_when_not(from_both, encoding):
    content = f"time,°C\n{T0},1\n".encode(encoding)
    assert from_both(content, encoding=encoding).readings == [(T0, "°C", 1.0)]
    with pytest.raises(StreamguardError, match="--encoding"):
        from_both(content)


def test_a_wide_series_begins_with_its_first_number(from_both):
    assert from_both(f"time,a,b,note\n{T0},1,,x\n{T1},,2,y\n{T2},3,n/a,\n")[:2] == (
        [(T0, "a", 1.0), (T1, "a", None), (T1, "b", 2.0), (T2, "a", 3.0), (T2, "b", None)],
        [],
    )


def test_a_spoilt_cell_costs_only_itself(from_both):
    readings, rejects, details = from_both(f"time,a,b\n{T0},1,2\n{T1},#DIV/0!,4\n{T2},5,6\n")
    assert [value for *_, value in readings] == [1, 2, 4, 5, 6]
    assert rejects == [(3, "not_a_number")]
    assert details[0].detail == '"#DIV/0!" in "a" is not a number.'


def test_bad_rows_are_kept_with_their_line(from_both):
    bad = [
        f"{T0},a",
        f"{T0},a,1,2",
        "never,a,1",
        f"{T0},,1",
        f'{T0},"a,1',
        f"{T0},a,12abc",
        "timestamp,ser",
        ",Total,9",
    ]
    content = PLAIN + "".join(f"{line}\n{T2},c,7\n" for line in bad)
    readings, rejects, details = from_both(content.encode() + b"\xff,a,1\n")
    assert readings == CLEAN + [(T2, "c", 7.0)] * len(bad)
    assert rejects == [
        *[(6, "wrong_columns"), (8, "wrong_columns"), (10, "bad_time"), (12, "no_series"), (14, "malformed")],
        *[(16, "not_a_number"), (20, "bad_time"), (22, "bad_encoding")],
    ]
    assert details[0].raw == bad[0].encode()


def test_a_logger_file_with_a_zone_in_its_header(from_both):
    content = '"Plot Title: shed"\n"#","Date Time, GMT+05:30","Temp, °C (S/N: 1)","Stopped"\n'
    content += "1,01/31/24 06:30:00 PM,4.5,\n2,01/31/24 07:30:00 PM,,Logged\n"
    wanted = [(T0, "Temp, °C (S/N: 1)", 4.5), (T1, "Temp, °C (S/N: 1)", None)]
    assert from_both(content, timezone="Europe/Paris")[:2] == (wanted, [])


def test_a_logger_file_with_unit_rows_and_an_error_code(from_both, caplog):
    content = '"TOA5","hill","CR300","1234","Std","CPU:a.CR3","777","Hourly"\n"TIMESTAMP","RECORD","Air","Fix","Sats"\n'
    content += f'"TS","RN","C","",""\n"","","Avg","Smp","Smp"\n"{T0}",7,-999,"N51","09"\n"{T1}",8,"NAN","N52","10"\n'
    with caplog.at_level(logging.INFO, "streamguard"):
        assert from_both(content)[:2] == ([(T0, "Air", -999), (T0, "Sats", 9), (T1, "Air", None), (T1, "Sats", 10)], [])
    assert caplog.messages[-1] == (
        'Reading stdin as CSV: time from "TIMESTAMP", in UTC; 2 series from "Air", "Sats"; left out "RECORD", "Fix"; '
        '3 rows around the header skipped; -999 in "Air" is likely an error code (--error-code=-999 says so). '
        'It begins with "Air" = -999 at 2024-01-31T13:00:00Z.'
    )


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("#YY  MM DD hh mm  a  b\n#yr  mo dy hr mn  C  m", "2024 01 31 13 00 1.5 MM", "2024 01 31 14 00 2.5 MM"),
        ("YY MM DD hh a", "24 01 31 13 1.5", "24 01 31 14 2.5"),
        ("a,mm,hh,DD,MM,YYYY", "1.5,0,13,31,1,2024", "2.5,0,14,31,1,2024"),
        ("year,month,day,hour,a", "2024.0,1.0,31.0,13.0,1.5", "2024.0,1.0,31.0,14.0,2.5"),
        ("yr,mon,day,time,a", "2024,1,31,13:00,1.5", "2024,1,31,14:00,2.5"),
        ("time,year,month,day,a", f"{T0},2024,1,31,1.5", f"{T1},2024,1,31,2.5"),
        ("start,end,a", "202401311300,202401311400,1.5", "202401311400,202401311500,2.5"),
        ("window_start,window_end,a", "1706706000,1706709600,1.5", "1706709600,1706713200,2.5"),
        ("last_changed,last_updated,a", f"{T0},{T0},1.5", f"{T0},{T1},2.5"),
        ('"(PDH-CSV 4.0) (Pacific Standard Time)(480)","a"', '"01/31/2024 05:00",1.5', '"01/31/2024 06:00",2.5'),
        ("time,entry_id,msg_no,a", f"{T0},7,3,1.5", f"{T1},8,4,2.5"),
        ("'time' 'a'", "'2024-01-31 13:00' 1.5", "'2024-01-31 14:00' 2.5"),
    ],
)
def test_what_tells_the_time_or_counts_rows_is_no_series(from_both, header, first, second):
    assert from_both(f"{header}\n{first}\n{second}\n")[:2] == ([(T0, "a", 1.5), (T1, "a", 2.5)], [])


@pytest.mark.parametrize(
    ("lines", "names"),
    [
        (
            ["                  Wind    Hi", "    Date   Time  Speed  Speed   Bar", "-" * 35, "31/01/24 13:00 1 2 3"],
            ["Wind Speed", "Hi Speed", "Bar"],
        ),
        (
            ["\t\tWind\tHi\t", "Date\tTime\tSpeed\tSpeed\tBar", "31/01/24\t13:00\t1\t2\t3"],
            ["Wind Speed", "Hi Speed", "Bar"],
        ),
        (
            [",Boiler,,Chiller,", "time,in,out,in,out", f"{T0},1,2,3,4"],
            ["Boiler in", "Boiler out", "Chiller in", "Chiller out"],
        ),
        ([",C,%", "time,heat,damp", f"{T0},1,2"], ["heat", "damp"]),
        (["Station   Mill Lane", "time                 heat  damp", f"{T0}  1     2"], ["heat", "damp"]),
    ],
)
def test_names_that_begin_in_the_row_above(from_both, lines, names):
    readings, rejects, _ = from_both("\n".join(lines) + "\n")
    assert ([reading[:2] for reading in readings], rejects) == ([(T0, name) for name in names], [])


def test_all_before_the_mark_of_the_data_is_preamble(from_files):
    assert from_files("time,name,gain\n" + "1,a,2\n" * 9 + "[Data]\n" + PLAIN)[:2] == (CLEAN, [])


def test_a_labview_file_is_read_by_its_last_header(from_both):
    content = (
        "LabVIEW Measurement\t\nWriter_Version\t2\nSeparator\tTab\nDate\t2024/01/31\nTime\t13:00:00.25\n"
        "***End_of_Header***\t\n\t\nChannels\t2\t\t\nSamples\t2\t2\t\nDate\t2024/01/31\t2024/01/31\t\n"
        "Time\t13:00:00.25\t13:00:00.25\t\nX0\t0.0E+0\t0.0E+0\t\nDelta_X\t0.5\t0.5\t\n***End_of_Header***\t\t\t\n"
        "X_Value\tStrain\tLoad\tComment\n0.000000\t1.5\t7\n0.500000\t2.5\t8\n"
    )
    start, later = "1970-01-01T00:00:00", "1970-01-01T00:00:00.500"
    wanted = [(start, "Strain", 1.5), (start, "Load", 7), (later, "Strain", 2.5), (later, "Load", 8)]
    assert from_both(content)[:2] == (wanted, [])


def test_entities_and_their_states(from_both):
    content = f"entity_id,state,last_changed\nsensor.x,unavailable,{T0}Z\nsensor.x,2,{T1}Z\nsensor.x,unknown,{T2}Z\n"
    assert from_both(content)[:2] == ([(T0, "sensor.x", None), (T1, "sensor.x", 2.0), (T2, "sensor.x", None)], [])


def test_repeated_column_names_stay_apart(from_both):
    assert [name for _, name, _ in from_both(f"Time,x,x,x#2,x\n{T0},1,2,3,4\n").readings] == ["x", "x#3", "x#2", "x#4"]


def test_annotated_tables_with_different_tags(from_both):
    notes = "#group,false,false,true,false,false,true,true\n#datatype,string,long,dateTime:RFC3339,x,double\n"
    header = notes + "#default,_result,,,,,,\n,result,table,_start,_time,_value,_field,_measurement"
    content = f"{header},rack\n,,0,{T0}Z,{T1}Z,1,temp,env,7\n\n{header},b,a\n,,1,{T0}Z,{T2}Z,2,hum,env,y,x\n"
    assert from_both(content)[:2] == ([(T1, 'env_temp{rack="7"}', 1.0), (T2, 'env_hum{a="x",b="y"}', 2.0)], [])


def test_labels_and_columns_that_turn_to_text_are_no_series(from_files):
    rows = "".join(f"{1_700_000_000 + n},{n % 7},{n % 2},{'AB'[n % 2] if n == 19_000 else 0}\n" for n in range(20_000))
    readings, rejects, _ = from_files("time,level,label_level,cause\n" + rows)
    assert ({name for _, name, _ in readings}, len(readings), rejects) == ({"level"}, 20_000, [])


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("time,Device,temp,status\n{0},x,1,ok\n{0},y,2,ok\n", ['temp{device="x"}', 'temp{device="y"}']),
        ("time,channel,temp\n{0},1,1\n{0},2,2\n", ['temp{channel="1"}', 'temp{channel="2"}']),
        ("time,room,outside\n{0},21,3\n", ["room", "outside"]),
        ("time,channel\n{0},21\n", ["channel"]),
        ("time,oven,value,unit\n{0},x,1,C\n", ['value{oven="x"}']),
        ("time,series,kelvin\n{0},x,1\n", ["x"]),
        ("time,metric,host,value,quality\n{0},load,x,1,192\n", ['load{host="x"}']),
        ("unique_id,ds,y\nH1,{0},1\n", ["H1"]),
        ("year,anomaly\n1990,0.4\n", ["anomaly"]),
        ("time,a,b\n{0},21.5 °C,40%\n", ["a", "b"]),
        ("time  a\tb\n{0}   1 2 \n", ["a", "b"]),
        ('time,"Temp\n(C)"\n{0},1\n', ["Temp (C)"]),
        ('"a"\n"1",{0}\n'.replace('"a"', '"time","a"').replace("{0}", "{0},5"), ["a"]),
        ("{0},1,2\n", ["column_2", "column_3"]),
        ("Zeitpunkt,101,102\n{0},1,2\n", ["101", "102"]),
        (",0,1\n{0},1,2\n", ["0", "1"]),
        (",0\n0,1.5\n", ["0"]),
        ("Price,Open,Close\nTicker,A,A\nDate,,\n{0},1,2\n", ["Open A", "Close A"]),
        ("time,site_no,flow\n{0},07,1\n", ['flow{site_no="07"}']),
    ],
)
def test_how_columns_name_series(from_both, content, names):
    readings, rejects, _ = from_both(content.format(T0))
    assert ([name for _, name, _ in readings], rejects) == (names, [])


@pytest.mark.parametrize("order", ["in turns", "in blocks", "newest first"])
def test_columns_that_tell_series_apart_are_tags(from_files, order):
    keys = [(oven, shelf) for oven in ("x", "y") for shelf in (1, 2)]
    rows = [(1_700_000_000 + 60 * step, *key, step % 3, step % 50) for key in keys for step in range(4000)]
    rows = {"in turns": sorted(rows), "in blocks": rows, "newest first": rows[::-1]}[order]
    content = "time,oven,shelf,fan,heat,maker\n" + "".join(",".join(map(str, row)) + ",acme\n" for row in rows)
    wanted = {f'{name}{{oven="{oven}",shelf="{shelf}"}}': 4000 for name in ("fan", "heat") for oven, shelf in keys}
    readings = from_files(content).readings
    assert Counter(name for _, name, _ in readings) == wanted
    assert readings[0][0] == "2023-11-14T22:13:20"


@pytest.mark.parametrize("time_of", [lambda row: row // 2, lambda row: row - 12 * (row > 500)], ids=["coarse", "reset"])
def test_a_reading_is_not_taken_for_a_tag_where_time_stalls(from_files, time_of):
    draw = random.Random(0)
    rows = (f"{time_of(row)},{draw.randrange(2)},{draw.randrange(99)},{draw.choice('xy')},1\n" for row in range(1000))
    assert {name for _, name, _ in from_files("time,a,b,shift,c\n" + "".join(rows)).readings} == {"a", "b", "c"}


def test_a_stream_whose_series_run_together_says_so(from_stream, caplog):
    rows = [f"{step},{oven},{ord(oven)}\n" for step in range(100) for oven in "xy"]
    from_stream("time,oven,heat\n", *rows, tag_field=["oven"])
    assert not [each for each in caplog.records if each.levelname == "WARNING"]
    from_stream("time,oven,heat\n", *rows)
    assert caplog.text.count('If "oven" tells them apart, name every tag with --tag-field.') == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("sensor,2024-01-01,2024-01-02,2024-01-03\na,1,2,3\nb,4,5,6\n", "transpose it"),
        (f"time,a,time,b\n{T0},1,{T1},2\n", "hold different times"),
        (f"time;a\n{T0};1.470\n{T1};963\n{T2};2.100\n{T2};870\n", "--decimal"),
        ("Datum;a\n30.01.2024;10.844\n31.01.2024;8.127\n", "--decimal"),
        ("timestamp,a\n45322,1\n45322.5,2\n", "--time-unit excel or s"),
        (f"time,a\n{T0},\n{T1},\n", "No field of the input holds a number"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(from_files, from_stream, content, cause):
    for read in (from_files, from_stream):
        with pytest.raises(StreamguardError, match=cause):
            read(content)


def test_a_point_that_may_mark_thousands_is_not_guessed(from_stream):
    assert from_stream(f"time;a\n{T0};963\n{T1};1.470\n{T2};1.47\n").rejects == [(3, "ambiguous")]


def test_three_decimals_throughout_are_decimals_and_the_note_says_so(from_files, caplog):
    with caplog.at_level(logging.INFO, "streamguard"):
        assert from_files(f"time;a\n{T0};21.500\n{T1};21.625\n").readings[1] == (T1, "a", 21.625)
    assert "points taken for decimals" in caplog.text


def test_bad_bytes_beside_the_first_number_are_no_unit(from_both):
    assert from_both(b"time,value\n1,5 \xb0C\n2,6\n3,7\n4,8\n").rejects == [(2, "bad_encoding")]


def test_a_decimal_comma_without_quotes_shifts_no_column(from_both):
    assert from_both(f"time,a\n{T0},1,5\n")[:2] == ([], [(2, "wrong_columns")])


def test_an_id_is_a_name_only_if_it_repeats(from_files):
    def names(ids):
        rows = "".join(f"{number},{1_700_000_000 + row},1\n" for row, number in enumerate(ids))
        return {name for _, name, _ in from_files("id,time,temp\n" + rows).readings}

    assert names([3, 4, 9, 10, 11, 15]) == {"temp"}
    assert len(names([*range(400), 0])) == 400


def test_details_above_the_table_may_look_like_data(from_files):
    content = (
        f"latitude,longitude,height\n52.5,13.4,38\nExported,2024-02-01,\n\ntime,a,b\n{T0},1,2\n{T1},3,4\n{T2},5,6\n"
    )
    assert [value for *_, value in from_files(content).readings] == [1, 2, 3, 4, 5, 6]


def test_a_writer_that_leaves_off_empty_cells(from_files):
    assert from_files(f"time,a,b\n{T0},1,2\n{T1},3\n{T2},4\n").readings[3] == (T1, "b", None)


def test_a_comma_that_stays_open_is_not_guessed(from_files, from_stream):
    content = f'time,a\n{T0},"1,234"\n{T1},"5,678"\n'
    with pytest.raises(StreamguardError, match=r'"1,234".*--decimal'):
        from_files(content)
    assert from_stream(content).rejects == [(2, "ambiguous"), (3, "ambiguous")]
    assert from_files(content, decimal="point").readings[0][2] == 1234
    assert from_files(content + f'{T2},"5,6"\n').readings[0][2] == 1.234
    assert from_files(content.replace(",", ";").replace("1;", "1,").replace("5;", "5,")).readings[0][2] == 1.234
    with pytest.raises(StreamguardError, match="--decimal"):
        from_files("21,5\n21,7\n")
    assert from_files("21,5\n21,7\n", decimal="comma").readings == [(None, "value", 21.5), (None, "value", 21.7)]


def test_one_stray_comma_does_not_turn_points_into_thousands(from_files):
    readings = from_files("a\n" + "26.256\n" * 100 + '"26,5"\n').readings
    assert {value for *_, value in readings} == {26.256, 26.5}


def test_options_name_and_select_columns(from_both):
    content = f"made,seen,oven,line,a,b\n{T0},{T1},x,7,1,2\n"
    options = {"time_field": ["seen"], "series_field": ["OVEN"], "tag_field": ["line"]}
    assert from_both(content, value_field=["b"], **options).readings == [(T1, 'x{line="7"}', 2.0)]
    assert from_both(content, ignore_field=["b"], **options).readings == [(T1, 'x{line="7"}', 1.0)]
    assert from_both(content, ignore_series=["x_a*"], **options).readings == [(T1, 'x_b{line="7"}', 2.0)]
    assert from_both(content, only_series=["a"]).readings == [(T1, "a", 1.0)]
    with pytest.raises(SettingsError, match='no column "c" is among made, seen'):
        from_both(content, value_field=["c"])
    with pytest.raises(StreamguardError, match="No reading in the input is left by"):
        from_both(content, only_series=["c"])


@pytest.mark.parametrize("content", ["", "\n\n", "timestamp,series,value\n"])
def test_no_data_is_no_fault(from_both, content):
    assert from_both(content)[:2] == ([], [])
