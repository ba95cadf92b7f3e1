"""Decoding alone: each format and shape beside plain JSON Lines, and the plain forms beside polars. In CPU time."""

import argparse
import gzip
import statistics
import time

import polars as pl

from benchmarks.common import readings, scratch, show, state
from streamguard.core.settings import Settings
from streamguard.formats.files import read_files
from streamguard.formats.frames import read_frame
from streamguard.formats.messages import MessageDecoder
from streamguard.formats.stream import StreamDecoder

MESSAGES = 50_000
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
    "CSV, thousands and a unit": "time;sensor;value\n<timestamp>;<series>;1.2<comma> kW",
    "CSV, series told apart by any column": "time,oven,heat\n<timestamp>,<series>,<value>",
    "JSON, fields that come and go": '{"device":"<series>","ts":<timestamp>,"f<turn>":<value>}',
    "CSV, wide": "time,a,b,c,d\n<timestamp>,<value>,<value>,<value>,<value>",
}


def rendered(table, template):
    header, _, row = template.rpartition("\n")
    moment, value = pl.from_epoch("timestamp"), pl.col("value")
    table = table.with_columns(
        iso=moment.dt.to_string("%FT%TZ"),
        local=moment.dt.to_string("%d.%m.%Y %T"),
        long=value / 7,
        turn=pl.int_range(pl.len()) % 7,
        comma=value.cast(pl.String).str.replace(".", ",", literal=True),
    )
    parts = row.replace(">", "<").split("<")
    lines = pl.concat_str(pl.col(part) if index % 2 else pl.lit(part) for index, part in enumerate(parts))
    return f"{header}\n{table.select(lines.str.join(chr(10))).item()}\n".lstrip().encode()


def rates(*counts):
    """Readings a CPU second, of functions that return how many they read. They take turns, and the best of 3 counts."""
    best = [0] * len(counts)
    for _ in range(3):
        for index, count in enumerate(counts):
            began = time.process_time()
            best[index] = max(best[index], count() / (time.process_time() - began))
    return best


def as_file(path, content, **options):
    path.write_bytes(content)
    return lambda: sum(len(batch.readings) for batch in read_files([path], Settings(**options)))


def as_messages(content):
    decoder, payloads = MessageDecoder(Settings()), content.splitlines()[:MESSAGES]
    return lambda: len(decoder.decode(payloads, [0] * len(payloads)).readings)


def compare(what, count, plain, target=0.33):
    own, base = rates(count, plain)
    show(what, own, "plain JSON", base, "readings/s", target)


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
        base = as_file(folder / "plain", plain)
        own, peer = rates(base, lambda: len(pl.read_ndjson(plain)))
        show("JSON Lines", own, "polars", peer, "readings/s")
        own, peer = rates(as_file(path, csv), lambda: len(pl.read_csv(csv)))
        show("CSV", own, "polars", peer, "readings/s")
        table.with_columns(pl.from_epoch("timestamp")).write_parquet(path)
        own, peer = rates(as_file(path, path.read_bytes()), as_file(folder / "csv", csv))
        show("Parquet", own, "CSV", peer, "readings/s", 1)
        wide = table.pivot("series", index="timestamp").cast({pl.Float64: pl.Float32})
        wide.write_parquet(path)
        own, peer = rates(as_file(path, path.read_bytes()), as_file(folder / "csv", wide.write_csv().encode()))
        show("Parquet, wide, single precision", own, "CSV", peer, "readings/s", 1)
        others = {
            "JSON array": table.write_json().encode(),
            "JSON Lines, gzip": gzip.compress(plain, 1),
            "CSV, newest first": table.reverse().write_csv().encode(),
        }
        for name, content in others.items():
            compare(name, as_file(path, content), base)
        for name, template in TEMPLATES.items():
            compare(name, as_file(path, rendered(table, template)), base)
        local = rendered(table, "time,series,value\n<local>,<series>,<value>")
        compare("CSV, local times", as_file(path, local, timezone="Europe/Berlin"), base)
        spoilt = b"".join(line if index % 1000 else line[:30] + b"\n" for index, line in enumerate(lines, 1))
        compare("JSON Lines, one bad line in 1,000", as_file(path, spoilt), base, target=0.5)
        compare("a frame", lambda: len(read_frame(table, Settings()).readings), base)
    base = as_messages(plain)
    for name, template in TEMPLATES.items():
        if "\n" not in template:
            compare(f"Kafka messages, {name}", as_messages(rendered(table.head(MESSAGES), template)), base)
    state("a lone line, median", f"{lone_line_seconds(lines[:2000]) * 1e6:,.0f} microseconds")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--series", type=int, default=1000)
    main(**vars(parser.parse_args()))
