import socket
from pathlib import Path

import pytest

from streamguard import __version__
from streamguard.cli.commands import ALL


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("replay absent.csv", 1, "absent.csv"),
        ("replay .", 1, "."),
        pytest.param(f"replay {'x' * 300}.csv", 1, "Cannot read", id="long input name"),
        pytest.param(f"replay in.csv -o {'x' * 300}.csv", 1, "Cannot write", id="long output name"),
        ("replay empty.csv -o in.csv", 1, "is empty"),
        ("replay", 2, "FILE"),
        ("watch", 2, "'watch'"),
        ("run in.csv", 2, "use 'replay'"),
        ("replay kafka://127.0.0.1:1/a", 2, "use 'run'"),
        ("replay in.csv --tret impute", 2, "did you mean '--treat'?"),
        ("replay in.csv --treat imput", 2, "impute, cap"),
        ("replay in.csv --sensitivity high", 2, "'high' for --sensitivity"),
        ("replay in.csv --emit clean", 2, "needs --treat"),
        ("replay in.csv --config absent.toml", 2, "absent.toml"),
        ("replay in.csv -o out.xlsx", 2, ".xlsx"),
        ("replay in.csv -o s3://bucket/out.csv", 2, "must be a path"),
        ("replay in.csv -o absent/out.csv", 1, "absent/out.csv: No such file or directory"),
        ("replay in.csv -o .", 1, "Is a directory"),
        ("replay in.csv -o in.csv", 2, "both an input and an output"),
        ("replay in.jsonl -q in.csv --rejects ./in.csv", 2, "both an input and an output"),
        ("replay in.csv --events link", 2, "both an input and an output"),
        ("replay in.csv -o out --events ./out", 2, "two outputs"),
        ("replay - --treat impute --hindsight", 2, "reads its input twice"),
        ("run -o in.jsonl", 2, "both an input and an output"),
        ("run -o in.csv", 2, "its columns are not timestamp, series, value, expected"),
        ("run --emit table", 2, "only in 'replay'"),
        ("replay in.csv --flags qartod", 2, "needs --emit table"),
        ("run --consumer-group a", 2, "only to a kafka:// source"),
        ("run --kafka secret", 2, "KEY=VALUE"),
        ("simulate --sensors 0", 2, "1 or more"),
        ("simulate --interval 0", 2, "--interval"),
    ],
)
def test_a_wrong_call_gets_one_sentence_and_changes_nothing(cli, readings, words, status, cause):
    Path("link").symlink_to("in.csv")
    Path("empty.csv").touch()
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = cli(*words.split(), stdin="in.jsonl")
    assert (done.status, done.out) == (status, "")
    (line,) = done.err.splitlines()
    assert line.startswith("streamguard: ")
    assert cause in line
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_port_in_use_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = cli("run", "--metrics", port)
    (line,) = done.err.splitlines()
    assert done.status == 1
    assert str(port) in line


def test_a_password_in_a_mistyped_address_is_not_repeated(cli):
    done = cli("run", "kafak://user:hunter2@127.0.0.1:1/a")
    assert done.status == 2
    assert "hunter2" not in done.err


def test_a_negative_number_is_a_value_and_not_an_option(cli):
    assert cli("run", "--valid-min", "-1e9", "--error-code", "-999").status == 0


def test_version(cli):
    assert cli("--version") == (0, f"streamguard {__version__}\n", "")


@pytest.mark.parametrize("command", ["", *ALL])
def test_help_has_examples(cli, command):
    done = cli(*command.split(), "--help")
    assert done.status == 0
    assert f"streamguard {command}" in done.out.partition("examples:")[2]
