"""A healthy stream, delivered in random ways, across restarts and the autumn change of the clocks."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

ZONE, STEP, COUNT = "Europe/Berlin", 300, 2400
CHANGE = 1_729_990_800  # 2024-10-27T01:00Z, when 03:00 became 02:00
AT_CHANGE = 1500
NEAR_CHANGE = range(AT_CHANGE - 14, AT_CHANGE + 14)
OPTIONS = ("--state", "state", "--timezone", ZONE, "--treat", "impute", "-o", "rows.csv", "--events", "events.jsonl")


def healthy(random):
    """Three sensors. Nothing in bounded noise deserves a flag."""
    steps = np.repeat(np.arange(COUNT), 3)
    values = 50 + np.tile([0, 20, 40], COUNT) + random.uniform(-1, 1, len(steps))
    seconds = CHANGE + STEP * (steps - AT_CHANGE)
    return pl.DataFrame({"step": steps, "seconds": seconds, "series": list("abc") * COUNT, "value": values.round(3)})


def save(stream, steps, name="in.csv", sort=()):
    table = pl.DataFrame({"step": steps}, {"step": pl.Int64}).join(stream, on="step", maintain_order="left_right")
    local = pl.from_epoch("seconds").dt.replace_time_zone("UTC").dt.convert_time_zone(ZONE).dt.to_string("%F %T")
    table = table.sort(sort, maintain_order=True) if sort else table
    table.select(local.alias("timestamp"), "series", "value").write_csv(name)
    return name


def disorder(random):
    """The steps in their order of delivery, and the step that ends each outage.

    A local time out of its order is ambiguous in the hour that repeats, so that hour comes in order.
    """
    order, outages, at = list(range(200)), [], 200
    while at < COUNT:
        size, live = int(random.integers(15, 150)), int(random.integers(1, 20))
        way = random.choice(["in order", "swap", "twice", "again", "backlog", "outage"])
        if at + size + live > COUNT or (at - size <= NEAR_CHANGE[-1] and at + size + live >= NEAR_CHANGE[0]):
            way = "in order"
        steps = list(range(at, min(at + size, COUNT)))
        at += len(steps)
        if way == "swap":
            for place in range(0, size - 1, 5):
                steps[place : place + 2] = steps[place + 1], steps[place]
        elif way == "twice":
            steps = np.repeat(steps, 2).tolist()
        elif way == "again":
            steps += steps
        elif way in ("backlog", "outage"):
            chunks = np.array_split(steps, random.choice([1, 3, size]))[:: random.choice([1, -1])]
            steps = [*range(at, at + live), *(np.concatenate(chunks).tolist() if way == "backlog" else [])]
            outages.append(at)
            at += live
        order += steps
    return order, outages


def cuts(random, order):
    """Where the monitor restarts: anywhere, and in each pass of the repeated hour."""
    hour = [order.index(AT_CHANGE + int(offset)) for offset in (random.integers(-11, 1), random.integers(0, 12))]
    return sorted({0, *hour, *random.integers(len(order), size=3).tolist(), len(order)})


def check(stream, order, outages):
    rows = pl.read_csv("rows.csv", try_parse_dates=True, infer_schema_length=None)
    rows = rows.with_columns(seconds=pl.col("timestamp").dt.epoch("s"))
    columns = "seconds", "series", "value"
    new = rows.filter(pl.col("status") != "duplicate").select(columns).sort(columns)
    assert new.equals(stream.filter(pl.col("step").is_in(order)).select(columns))
    assert rows["clean"].equals(rows["value"])
    alerts = rows.filter(pl.col("alert").is_not_null())
    assert set(alerts["kind"]) <= {"gap"}
    assert set((alerts["seconds"] - CHANGE) // STEP + AT_CHANGE) <= set(outages)
    events = [json.loads(line) for line in Path("events.jsonl").read_text().splitlines()]
    assert all(event["start"] <= event["end"] for event in events)
    return rows


@pytest.mark.parametrize("seed", range(12))
def test_a_stream(cli, seed):
    random = np.random.default_rng(seed)
    stream, (order, outages) = healthy(random), disorder(random)
    edges = cuts(random, order)
    for start, end in zip(edges, edges[1:], strict=False):  # noqa: RUF007
        assert cli("run", *OPTIONS, stdin=save(stream, order[start:end])).status == 0
    assert len(check(stream, order, outages)) == 3 * len(order)


@pytest.mark.parametrize("seed", range(12))
def test_exports_that_overlap(cli, seed):
    """Each is all that a database has had of late, in an order of its own."""
    random = np.random.default_rng(seed)
    stream, (order, outages) = healthy(random), disorder(random)
    edges = cuts(random, order)
    for start, end in zip(edges, edges[1:], strict=False):  # noqa: RUF007
        since = random.choice([0, start, max(start - 40, 0)])
        steps = sorted(set(order[since:end]))
        had = np.unique(order[:end])
        outages += had[1:][np.diff(had) > 12].tolist()  # a backlog may be half way in
        name = save(stream, steps, sort=["series"] if random.random() < 0.5 else ())
        for _ in range(random.integers(1, 3)):
            assert cli("replay", name, *OPTIONS).status == 0
    assert "duplicate" not in check(stream, order, outages)["status"]
