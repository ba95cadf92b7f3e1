"""The kernels reuse the last record's shape, time and name. A record alone in its batch has none to reuse."""

import random

import pytest

MESSAGES = [
    '{"timestamp":1700000000,"series":"pump-12","value":21.5}',
    '{"time": "2024-03-01T10:00:00Z", "device": "a long name of a device", "values": {"flow": 3, "head": "4.5"}}',
    '{"ts":1700000000000,"device":"a","bands":[1,2],"value":7}',
    '{"ts":1700000000000,"device":"a","sensors":[{"name":"t","value":7}],"rssi":-70}',
]
PIECES = [*'0123456789"{}[],: \\ax-.', '"x"', "null", "1700000000", '"2024-01-01"', ""]


def _edited(line, dice):
    at = dice.randrange(1, len(line))
    return line[:at] + dice.choice(PIECES) + line[at + dice.choice([0, 1, 1, 3]) :]


@pytest.mark.parametrize("message", MESSAGES)
def test_a_message_is_read_alike_after_one_of_nearly_its_shape(from_messages, message):
    dice = random.Random(0)
    edits = [_edited(message, dice) for _ in range(400)] + [message.replace("[", '"x"'), message[:-1]]
    after_its_like = from_messages(*(each for edit in edits for each in (message, edit)))
    after_a_comment = from_messages(*(each for edit in edits for each in (f"{message}\n# apart", edit)))
    assert after_its_like[:2] == after_a_comment[:2]
    assert after_its_like.rejects and len(after_its_like.readings) > len(edits)


@pytest.mark.parametrize("size", [1, 7, 8, 9, 16, 17, 25])
def test_names_that_differ_in_any_one_byte_are_kept_apart(from_both, size):
    usual = "a" * size
    names = [name for at in range(size) for name in (usual, usual, f"{usual[:at]}b{usual[at + 1 :]}")]
    rows = "".join(f"{1700000000 + number},{name},1\n" for number, name in enumerate(names))
    assert [name for _, name, _ in from_both("timestamp,series,value\n" + rows).readings] == names


def test_times_that_differ_in_any_one_digit_are_kept_apart(from_both):
    usual = "2011-11-11T11:11:11.111"
    digits = [at for at, letter in enumerate(usual) if letter == "1"]
    times = [time for at in digits for time in (usual, usual, f"{usual[:at]}0{usual[at + 1 :]}")]
    rows = "".join(f"{time},a,1\n" for time in times)
    assert [time for time, _, _ in from_both("timestamp,series,value\n" + rows).readings] == times


def test_the_same_count_is_another_time_under_another_unit(from_messages):
    result = from_messages('{"timestamp_s":1700000000,"value":1}', '{"timestamp_ms":1700000000,"value":1}')
    assert [time for time, _, _ in result.readings] == ["2023-11-14T22:13:20", "1970-01-20T16:13:20"]
