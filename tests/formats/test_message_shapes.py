import json
import random

import pytest

from streamguard.core.errors import StreamguardError
from streamguard.core.settings import Settings
from streamguard.formats.messages import MessageDecoder
from streamguard.formats.stream import StreamDecoder

T = "2023-11-14T22:13:20"
TELEGRAF = (
    '{"fields":{"temp":21.5,"id":3,"note":"x"},"name":"env","tags":{"room":"2","host":"a"},"timestamp":1700000000}'
)
ENV = [(T, 'env_temp{host="a",room="2"}', 21.5), (T, 'env_id{host="a",room="2"}', 3.0)]
NESTED = {"device": "a", "ts": 1700000000000, "values": {"temp": 21.5, "hum": 60}}
DEVICE = [(T, 'temp{device="a"}', 21.5), (T, 'hum{device="a"}', 60.0)]

SHAPES = [
    ('{"timestamp":1700000000,"series":"a","value":1,"label":0,"id":9}', [(T, "a", 1.0)]),
    ('{ "Value" : "1e3" , "Series" : "caf\\u00e9 \\"1\\"" }', [(None, 'café "1"', 1000.0)]),
    ('{"series":7,"value":null}', [(None, "7", None)]),
    ('{"series":"a","value":1,"value":2}', [(None, "a", 2.0)]),
    (TELEGRAF, ENV),
    (f'{{"metrics":[{TELEGRAF},{TELEGRAF}]}}', ENV * 2),
    ('env,room=2,host=a temp=21.5,id=3i,note="x, y=\\"z\\"",ok=t 1700000000000000000', ENV),
    (r"a\ b\,c,k\=1=v\ \"w\" f\ 1=2u", [(None, 'a b,c_f 1{k=1="v \\\\\\"w\\\\\\""}', 2.0)]),
    ("env temp=-1.5e2 -6795364578871345152", [(None, "env_temp", -150.0)]),
    ('system uptime_format="1 day",n=1', [(None, "system_n", 1.0)]),
    (
        f'{{"labels":{{"__name__":"up","job":"n"}},"name":"up","timestamp":"{T}Z","value":"NaN"}}',
        [(T, 'up{job="n"}', None)],
    ),
    (json.dumps(NESTED), DEVICE),
    (json.dumps(NESTED, indent=2), DEVICE),
    (json.dumps([NESTED, NESTED]), DEVICE * 2),
    (json.dumps([NESTED, NESTED], indent=0), DEVICE * 2),
    ('{"id":7,"channel":2,"temp":1,"status":"ok","on":true,"xs":[1,[2]]}', [(None, 'temp{channel="2",id="7"}', 1.0)]),
    ('{"t":1700000000,"engine":{"oil":{"value":1,"unit":"C"},"rpm":2}}', [(T, "engine.oil", 1), (T, "engine.rpm", 2)]),
    ('{"bytes_received":1700000000,"cpu_time":1}', [(None, "bytes_received", 1.7e9), (None, "cpu_time", 1.0)]),
    ('{"readings":[{"name":"t","value":1}],"site":"x","time":1700000000}', [(T, 't{site="x"}', 1.0)]),
    ('{"temp":[{"ts":1700000000000,"value":"1"}],"hum":[{"value":2}]}', [(T, "temp", 1.0), (None, "hum", 2.0)]),
    ('{"site":"x","data":[{"id":1,"data":[{"v":2}]}]}', [(None, 'v{id="1",site="x"}', 2.0)]),
    ('{"date":"2023-11-14","time":"22:13:20","a":1}', [(T, "a", 1.0)]),
    ('{"year":1871,"value":1}', [("1871-01-01T00:00:00", "value", 1.0)]),
    ("home/a/temp 21.5", [(None, "home/a/temp", 21.5)]),
    ("home/living room/temp -3", [(None, "home/living room/temp", -3.0)]),
    ('home/a {"temp":21.5,"state":"ON","value":2}', [(None, "home/a/temp", 21.5), (None, "home/a", 2.0)]),
    ("servers.a.load 0.5 1700000000", [(T, "servers.a.load", 0.5)]),
    ("home/a/temp 21,5", [(None, "home/a/temp", 21.5)]),
    ("1700000000 21.5", [(T, "value", 21.5)]),
    ("21.5", [(None, "value", 21.5)]),
    ("1700000000,a,1", [(T, "a", 1.0)]),
]


@pytest.mark.parametrize(("message", "wanted"), SHAPES)
def test_each_shape_in_a_file_a_stream_and_a_topic(from_both, from_messages, message, wanted):
    assert from_both(f"{message}\n{message}\n")[:2] == (wanted * 2, [])
    assert from_messages(message, message)[:2] == (wanted * 2, [])


@pytest.mark.parametrize(("message", "wanted"), SHAPES)
def test_a_lone_line_is_answered_at_once(message, wanted):
    assert len(StreamDecoder(Settings()).feed(message.encode() + b"\n").readings) == len(wanted)


def test_a_message_does_not_depend_on_others(from_messages):
    messages = [message for message, _ in SHAPES] + ['{"a":null}', '{"a":1}', '{"a":"n/a"}', '{"a":', "{}"]
    alone = {message: from_messages(message).readings for message in messages}
    mixed = random.Random(0).choices(messages, k=300)
    assert from_messages(*mixed).readings == [reading for message in mixed for reading in alone[message]]


def test_readings_carry_their_message_and_its_time():
    batch = MessageDecoder(Settings()).decode([b"1\r\n2\r\n", None, b'\xef\xbb\xbf{"ts":5,"a":3}', b"4"], [7, 8, 9, -1])
    assert batch.readings["origin"].to_list() == [0, 0, 2, 3]
    assert batch.readings["timestamp"].dt.epoch("ms").to_list() == [7, 7, 5000, None]


GOOD = b'{"series":"a","value":1}'
BAD = {
    b'{"series":"a","val': "malformed",
    b'{"series":"a","value":': "malformed",
    b'{"metrics":[': "malformed",
    b'{"series":"a" "value":1}': "malformed",
    b"not json at all": "malformed",
    b'{"series":"\xff","value":1}': "bad_encoding",
    b'{"series":"a","value":"warm"}': "not_a_number",
    b'{"series":"a","value":true}': "not_a_number",
    b'{"series":"a","value":[1]}': "not_a_number",
    b'{"series":"a","value":1,"timestamp":"soon"}': "bad_time",
    b'{"series":null,"value":1}': "no_series",
    b"{}": "no_reading",
    b'{"a":{"1700000000000":1,"1700000060000":2}}': "no_reading",
}


@pytest.mark.parametrize("bad", BAD)
def test_a_bad_message_is_kept_and_costs_no_good_one(from_both, from_messages, bad):
    for result, first in ((from_messages(bad, GOOD, bad, GOOD), 0), (from_both(b"\n".join([bad, GOOD] * 2)), 1)):
        assert result.readings == [(None, "a", 1.0)] * 2
        assert result.rejects == [(first, BAD[bad]), (first + 2, BAD[bad])]
        assert result.details[0].raw == bad


def test_a_tombstone_is_counted(from_messages):
    assert from_messages(GOOD, None, GOOD).rejects == [(1, "tombstone")]


@pytest.mark.parametrize(
    "bad", ["env", "env,host=a", "env temp=", 'env a="x', "env a=warm", "env a=1 soon", "env,h a=1", "a=1 b=2"]
)
def test_a_bad_line_of_line_protocol(from_both, bad):
    readings, rejects, _ = from_both(f"# comment\nenv a=1\n{bad}\nenv a=2\n")
    assert ([value for *_, value in readings], [line for line, _ in rejects]) == ([1, 2], [3])


def test_topics_with_text_are_not_taken_for_a_header(from_both):
    result = from_both("home/a/status online\nhome/b/status online\nhome/a/temp 21.5\n")
    assert result[:2] == ([(None, "home/a/temp", 21.5)], [(1, "not_a_number"), (2, "not_a_number")])


def test_a_line_with_only_text_fields_is_no_fault(from_both):
    assert from_both('system uptime_format="1 day"\nsystem n=1\n')[:2] == ([(None, "system_n", 1.0)], [])


def test_an_array_of_bare_numbers_is_no_table(from_both):
    assert from_both("[1.5,2.5,3.5]")[:2] == ([], [(1, "malformed")])


def test_one_broken_record_of_a_spread_array(from_both):
    content = json.dumps([NESTED] * 3, indent=2).replace("21.5,", "21.5", 2).replace("21.5\n", "21.5,\n", 1)
    assert from_both(content)[:2] == (DEVICE * 2, [(10, "malformed")])


def test_fields_that_appear_late_or_change_type(from_both):
    lines = ['{"a":1,"b":"off"}'] * 5000 + ['{"a":"2.5","b":3,"c":4}', '{"a":"broken","b":null}', '{"c":5}']
    readings, rejects, _ = from_both("\n".join(lines))
    assert [reading[1:] for reading in readings[5000:]] == [("a", 2.5), ("b", 3), ("c", 4), ("b", None), ("c", 5)]
    assert rejects == [(5002, "not_a_number")]


def test_options_reach_nested_fields_and_tags(from_both):
    message = '{"meta":{"made":1700000000,"oven":"x","bay":4},"m":{"a":1,"b":2}}\n{"other":1}'
    options = {"time_field": ["meta.made"], "series_field": ["meta.oven"], "tag_field": ["bay"], "value_field": ["m.b"]}
    assert from_both(message, **options)[:2] == ([(T, 'x{meta_bay="4"}', 2.0)], [])
    assert from_both(TELEGRAF, tag_field=["host"], value_field=["temp"]).readings == [(T, 'env_temp{host="a"}', 21.5)]
    assert from_both("e,host=a,room=2 t=1", tag_field=["host"]).readings == [(None, 'e_t{host="a"}', 1.0)]
    assert from_both("e,host=a,room=2 t=1", ignore_field=["host"]).readings == [(None, 'e_t{room="2"}', 1.0)]


def mutated(draw, lines):
    content = bytearray(b"\n".join(lines))
    for _ in range(draw.randrange(4)):
        at = draw.randrange(len(content))
        content[at : at + draw.randrange(9)] = draw.choice([b"", b"\n", b'"', b"\r\n", b"{", b"[", b",", b"\xc3", b" "])
    return bytes(content)


@pytest.mark.parametrize("seed", range(60))
def test_where_the_bytes_are_cut_changes_nothing(from_stream, seed):
    draw = random.Random(seed)
    families = [
        [message.encode() for message, _ in SHAPES if message[0] in "{["] + list(BAD),
        [b'env,h=\xc3\xa9 a=1,b="x" 17', b"env b=2i", b"# note", b""],
        [b"a/b 1", b'a/b {"c":2}', b"a/b on"],
        [b'2024-01-31 10:00,"a\nb",1,', b"13/01/2024,c,,2", b"time,device,b,a", b"# note", b",,,"],
    ]
    lines = draw.choices(families[seed % 4], k=12)
    content = mutated(draw, [b"\xef\xbb\xbfTitle", b"time,device,a,b"] * (seed % 4 == 3) + lines)
    cuts = sorted(draw.choices(range(len(content)), k=40))

    def outcome(*pieces):
        try:
            return from_stream(*pieces)
        except StreamguardError as error:
            return str(error)

    assert outcome(*(content[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True))) == outcome(content)
