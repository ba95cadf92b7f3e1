"""Decoding alone: each format and shape beside plain JSON Lines, and the plain forms beside polars. In CPU time."""

import argparse
import gzip
import statistics
import time

import polars as pl

from benchmarks.common import readings, scratch, show
from streamguard.formats.files import read_files
from streamguard.formats.frames import read_frame
from streamguard.formats.messages import MessageDecoder
from streamguard.formats.stream import StreamDecoder
from streamguard.settings import Settings

TEMPLATES = {
    "JSON Lines, ISO times": '{"timestamp":"<iso>","series":"<series>","value":<value>}',
    "JSON Lines, 17 digits": '{"timestamp":<timestamp>,"series":"<series>","value":<long>}',
    "nested JSON": '{"device":"<series>","ts":<timestamp>000,"values":{"temp":<value>,"hum":<value>}}',
    "Telegraf JSON": '{"fields":{"temp":<value>},"name":"env","tags":{"host":"<series>"},"timestamp":<timestamp>}',
    "Telegraf batches": '{"metrics":[{"fields":{"a":<value>},"name":"env","tags":{"host":"<series>"},'
    '"timestamp":<timestamp>},{"fields":{"b":<value>},"name":"env","tags":{"host":"<series>"},"timestamp":<timestamp>}]}',
    "Prometheus adapter": '{"labels":{"__name__":"up","instance":"<series>","job":"node"},"name":"up",'
    '"timestamp":"<iso>","value":"<value>"}',
    "line protocol": 'env,host=<series>,room=2 temp=<value>,note="fine" <timestamp>000000000',
    "topic and number": "home/<series>/temp <value>",
    "topic and JSON": 'home/<series> {"temp":<value>}',
    "bare numbers": "<value>",
    "CSV, ISO times": "timestamp,series,value\n<iso>,<series>,<value>",
    "CSV, as a spreadsheet saves it": 'Date;Sensor;Value\r\n<local>;"<series>";<comma>\r',
    "CSV, wide": "time,a,b,c,d\n<timestamp>,<value>,<value>,<value>,<value>",
}


def rendered(table, template):
    header, _, row = template.rpartition("\n")
    moment, value = pl.from_epoch("timestamp"), pl.col("value")
    table = table.with_columns(
        iso=moment.dt.to_string("%FT%TZ"),
        local=moment.dt.to_string("%d.%m.%Y %T"),
        long=value / 7,
        comma=value.cast(pl.String).str.replace(".", ",", literal=True),
    )
    parts = row.replace(">", "<").split("<")
    lines = pl.concat_str(pl.col(part) if index % 2 else pl.lit(part) for index, part in enumerate(parts))
    return f"{header}\n{table.select(lines.str.join(chr(10))).item()}\n".lstrip().encode()


def rate(count):
    """Readings a CPU second, at the best of three, of a function that returns how many it read."""
    best = 0
    for _ in range(3):
        began = time.process_time()
        best = max(best, count() / (time.process_time() - began))
    return best


def replayed(path, content):
    path.write_bytes(content)
    return rate(lambda: sum(len(batch.readings) for batch in read_files([path], Settings())))


def lone_line_seconds(lines):
    decoder, spent = StreamDecoder(Settings()), []
    for line in lines:
        began = time.perf_counter()
        decoder.feed(line)
        spent.append(time.perf_counter() - began)
    return statistics.median(spent)


def main(rows, series):
    table = readings(series, rows)
    plain, csv = table.write_ndjson().encode(), table.write_csv().encode()
    lines = plain.splitlines(keepends=True)
    with scratch() as folder:
        path = folder / "input"
        base = replayed(path, plain)
        show("JSON Lines", base, "polars", rate(lambda: len(pl.read_ndjson(plain))), "readings/s")
        show("CSV", replayed(path, csv), "polars", rate(lambda: len(pl.read_csv(csv))), "readings/s")
        table.with_columns(pl.from_epoch("timestamp")).write_parquet(path)
        others = {
            "Parquet": path.read_bytes(),
            "JSON array": table.write_json().encode(),
            "JSON Lines, gzip": gzip.compress(plain, 1),
            "CSV, newest first": table.reverse().write_csv().encode(),
            "JSON Lines, one bad line in 1,000": b"".join(
                line if index % 1000 else line[:30] + b"\n" for index, line in enumerate(lines, 1)
            ),
        }
        for name, content in others.items():
            show(name, replayed(path, content), "JSON Lines", base, "readings/s")
        for name, template in TEMPLATES.items():
            show(name, replayed(path, rendered(table, template)), "JSON Lines", base, "readings/s")
    decoder, payloads, stamps = MessageDecoder(Settings()), plain.splitlines()[:50_000], [0] * min(rows, 50_000)
    show(
        "JSON messages", rate(lambda: len(decoder.decode(payloads, stamps).readings)), "JSON Lines", base, "readings/s"
    )
    show("a frame", rate(lambda: len(read_frame(table, Settings()).readings)), "JSON Lines", base, "readings/s")
    print(f"{'a lone line, median':48} {lone_line_seconds(lines[:2000]) * 1e6:12,.0f} microseconds")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--series", type=int, default=1000)
    main(**vars(parser.parse_args()))
