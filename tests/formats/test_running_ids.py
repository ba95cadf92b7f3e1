"""An id that never repeats numbers messages; one that does names a series."""

import json
import random
import uuid

import pytest

from streamguard.core.settings import Settings
from streamguard.formats.stream import StreamDecoder


def lines(ids, key="id", step=60, **others):
    return [
        json.dumps({key: each, "ts": 1_700_000_000 + step * n, **others, "heat": 1.5}) + "\n"
        for n, each in enumerate(ids)
    ]


def names(result):
    return [name for _, name, _ in result.readings]


def uuids(count):
    return [str(uuid.UUID(int=random.Random(number).getrandbits(128))) for number in range(count)]


@pytest.mark.parametrize("key", ["id", "_id", "upload_id", "Serial No"])
@pytest.mark.parametrize("ids", [[7, 8, 9], uuids(30)], ids=["counted", "random"])
def test_in_a_file_it_is_no_tag_whatever_its_name(from_files, key, ids):
    assert set(names(from_files("".join(lines(ids, key, site="x"))))) == {'heat{site="x"}'}


def test_neither_rows_that_come_twice_nor_a_counter_that_begins_again_make_it_one(from_files):
    assert set(names(from_files("".join(lines(range(9)) + lines(range(9))[5:])))) == {"heat"}
    assert set(names(from_files("".join(lines([*range(9), 0, 1], device="a"))))) == {'heat{device="a"}'}


@pytest.mark.parametrize("key", ["id", "tank_id"])
def test_one_sweep_of_many_devices_keeps_their_names(from_both, key):
    assert len(set(names(from_both("".join(lines(range(2000), key, step=0, site="x")))))) == 2000


def test_beside_a_device_a_numbered_message_is_right_from_the_first(from_both, from_messages):
    messages = lines(range(700, 730), device="a")
    assert names(from_both("".join(messages))) == names(from_messages(*messages)) == ['heat{device="a"}'] * 30


@pytest.mark.parametrize(
    ("messages", "lost"),
    [(lines(uuids(50), device="a"), 19), (lines(range(50), step=86_400), 19), (lines(range(1100), step=1), 999)],
    ids=["beside a device", "slow", "alone"],
)
def test_a_stream_finds_out_and_says_so(from_stream, caplog, messages, lost):
    found = names(from_stream("".join(messages)))
    assert ["id=" in name for name in found] == [True] * lost + [False] * (len(messages) - lost)
    assert caplog.text.count('"id" never repeats') == 1
    assert names(from_stream(*("".join(messages[at : at + 7]) for at in range(0, len(messages), 7)))) == found


def test_devices_that_take_turns_keep_their_names(from_both):
    assert names(from_both("".join(lines([*range(300)] * 3)))) == [f'heat{{id="{n}"}}' for n in range(300)] * 3


def test_an_id_that_was_taken_to_run_becomes_a_tag_when_it_comes_again(from_stream):
    found = names(from_stream(*lines([1, 2, 3] * 3, device="hub")))
    assert found[4:] == [f'heat{{device="hub",id="{n}"}}' for n in (2, 3, 1, 2, 3)]


@pytest.mark.parametrize(("first", "name"), [("x9", 'heat{device="a"}'), (4, 'heat{device="a",id="4"}')])
def test_a_restart_goes_by_the_series_that_are_known(first, name):
    batch = StreamDecoder(Settings(), known={name: (0, 0)}).feed(lines([first], device="a")[0].encode())
    assert batch.readings["series"].to_list() == [name]


def test_a_run_that_judges_nothing_names_the_field(from_files, from_messages, caplog):
    from_files("".join(lines("abcdefgh", "host", site="x")))
    assert 'second reading in 8 records, so nothing is judged: "host" keeps changing' in caplog.text
    from_messages(*lines(uuids(1000), "name"))
    assert 'in 1000 records, so nothing is judged: "name"' in caplog.text
    caplog.clear()
    from_files("".join(lines("abcdefga", "host")))
    assert "second reading" not in caplog.text
