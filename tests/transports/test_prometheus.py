import itertools
import json
import shlex
import signal
import threading
import time
import urllib.error
import urllib.request
from collections import defaultdict
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from streamguard.core.settings.loading import load_settings
from streamguard.transports.prometheus import api, pages
from tests.monitoring.stack import DEPLOY, ROOT
from tests.transports.servers import NodeExporter, Prometheus, certificate, monitor, recipe, records

STEPS = 12_000  # more than one request may have
START = (int(time.time()) // 60 - STEPS - 300) * 60
TIMES = [START + 60 * step for step in range(STEPS)]
HEAT = np.random.default_rng(4).normal(20, 1, STEPS).round(3).tolist()
GAINS = np.random.default_rng(5).poisson(1000, 1000)
SERVED = [*np.cumsum(GAINS[:600]).tolist(), *np.cumsum(GAINS[600:]).tolist()]  # the process restarts
PASSWORD = "hunter2"
HASHED = "$2b$04$JxjpM50M.zvtITisKkPFO.XFBqTHbkHB0S/dFTKWDSOreeJtTOt1G"  # bcrypt


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    server = Prometheus(tmp_path_factory.mktemp("stored"), "--query.max-samples=25000")
    server.store(
        [
            ('heat{room="a"}', zip(TIMES, HEAT, strict=True)),
            (r'heat{room="b \"}\n"}', zip(TIMES[:5] + TIMES[20:25], [1, 2, "NaN", "+Inf", 5, *range(5)], strict=True)),
            ('served_total{code="200"}', zip(TIMES, SERVED, strict=False)),
            *((f'wide{{n="{n}"}}', zip(TIMES[:1000], itertools.repeat(n))) for n in range(40)),
            ('owner{room="a",who="x"}', zip(TIMES[:30], itertools.repeat(1))),
            ('owner{room="a",who="y"}', [(TIMES[10], 1)]),
        ]
    )
    yield server.start()
    server.kill()


@pytest.fixture
def proxy(stored):
    """Stands before the stored server. `answer` may give a status and a body in its place."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self)
            status, body = server.answer(self) or self.passed_on()
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

        def passed_on(self):
            try:
                with urllib.request.urlopen(f"http://{stored.address}{self.path.removeprefix('/prefix')}") as response:
                    return 200, response.read().decode()
            except urllib.error.HTTPError as error:
                return error.code, error.read().decode()

        def date_time_string(self, _=None):
            return super().date_time_string(server.clock())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answer, server.clock = [], lambda request: None, time.time
        server.url = f"prometheus://127.0.0.1:{server.server_port}/prefix"
        server.handle_error = lambda *_: None  # the client has hung up
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def read(cli):
    def call(url, *queries, options=()):
        done = cli("run", url, "--stop-at-end", *(f"--query={query}" for query in queries), *options)
        assert done.status == 0, done.err
        return done

    return call


def by_series(rows):
    found = defaultdict(list)
    for row in rows:
        found[row["series"]].append((datetime.fromisoformat(row["timestamp"]).timestamp(), row["value"]))
    return found


def test_stored_history_comes_whole_and_staleness_is_no_reading(stored, read):
    rows = read(stored.url, "heat").rows
    found = by_series(rows)
    assert found.pop('heat{room="a"}') == list(zip(TIMES, HEAT, strict=True))
    times, values = zip(*found.pop(r'heat{room="b \"}\n"}'), strict=True)
    assert list(times) == TIMES[:5] + TIMES[20:25]
    assert values == (1, 2, None, None, 5, 0, 1, 2, 3, 4)
    assert not found
    assert [row["timestamp"] for row in rows] == sorted(row["timestamp"] for row in rows)


def test_what_is_too_much_for_the_server_is_read_in_parts(stored, read):
    assert by_series(read(stored.url, "wide").rows) == {
        f'wide{{n="{n}"}}': [(at, n) for at in TIMES[:1000]] for n in range(40)
    }


def test_a_counter_is_judged_by_its_gain_and_may_reset(stored, read):
    rows = read(stored.url, "served_total", "all = sum(served_total)").rows
    for name in ('served_total{code="200"}', 'all{__type__="counter"}'):
        own = [row for row in rows if row["series"] == name]
        assert [row["value"] for row in own[:1000]] == SERVED
        assert not any(row["alert"] for row in own[595:620])
        assert abs(own[602]["expected"] - SERVED[602]) < 200


def test_names(stored, read):
    queries = 'twice = 2 * heat{room="a"}', 'abs(heat{room="a"})', "7", "served_total / served_total", "absent_one"
    done = read(stored.url, *queries, options=("--step", "5h", "--ignore-series", "7"))
    assert set(by_series(done.rows)) == {
        'twice{room="a"}',
        'abs(heat(room="a")){room="a"}',
        'served_total / served_total{__type__="gauge",code="200"}',
    }
    assert "nothing matches absent_one" in done.err
    assert "Several results are named heat" in read(stored.url, "heat", "heat > 0", options=("--step", "5h")).err


@pytest.mark.parametrize(("start", "first"), [(str(TIMES[-100] - 1), -100), ("latest", STEPS)], ids=["time", "latest"])
def test_from(stored, read, start, first):
    found = by_series(read(stored.url, "heat", options=("--from", start)).rows)
    assert [at for at, _ in found['heat{room="a"}']] == TIMES[first:]


def test_short_steps_find_the_first_sample_without_paging_through_the_empty_weeks(proxy, read):
    proxy.clock = lambda: TIMES[3] + 10
    found = by_series(read(proxy.url, "heat", options=("--step", "1s")).rows)
    assert [at for at, _ in found['heat{room="a"}']] == TIMES[:4]
    assert len(proxy.requests) < 30


def test_from_may_be_an_age():
    before, start = time.time(), load_settings({"from": "9d"}).from_
    assert before <= start.timestamp() + 9 * 86_400 + 1e-3 <= time.time() + 1
    assert load_settings({"from": "9d"}).from_ == start


def test_a_restart_goes_on_at_the_next_step_by_the_servers_clock(proxy, read):
    uncut = read(proxy.url, "heat").rows
    proxy.clock = lambda: TIMES[5000] + 31
    rows = read(proxy.url, "heat", options=("--state", "kept")).rows
    assert by_series(rows[-1:])['heat{room="a"}'][0][0] == TIMES[5000]
    proxy.clock = time.time
    later = read(proxy.url, "heat", "served_total", options=("--state", "kept")).rows
    assert rows + [row for row in later if row["series"].startswith("heat")] == uncut
    assert len(by_series(later)['served_total{code="200"}']) == len(SERVED)


def test_a_server_that_fails_or_is_slow_is_waited_for(proxy, read, monkeypatch):
    monkeypatch.setattr(pages, "_PAUSES", (0.001, 0.001))
    monkeypatch.setattr(api, "_TIMEOUT", (0.2, 60))
    undisturbed = read(proxy.url, "heat").rows
    assert len(undisturbed) > STEPS
    error = '{{"status": "error", "errorType": "execution", "error": "{}"}}'.format
    failures = [(503, "starting"), None, (500, ""), (422, error("store is down")), None, (200, "<html>"), "slow", None]
    failures += [(429, error("too many requests")), (503, error("query timed out")), (200, '{"status": "succ'), None]
    answers = itertools.chain(failures, failures)
    proxy.answer = lambda _: time.sleep(0.5) if (answer := next(answers, None)) == "slow" else answer
    done = read(proxy.url, "heat")
    assert done.rows == undisturbed
    assert "store is down. Waiting for it." in done.err
    assert "is back" in done.err


def test_only_the_steps_at_which_a_query_is_ambiguous_are_passed_over(stored, read):
    done = read(stored.url, "owned = heat * on (room) last_over_time(owner[30s])")
    assert [at for at, _ in by_series(done.rows)['owned{room="a"}']] == TIMES[:10] + TIMES[11:30]
    assert done.err.count("Passing over steps") == 1


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("{url} --query rate(heat", 2, "refuses rate(heat"),
        ("{url} --query heat[5m]", 2, "range vector"),
        ("{url}/wrong --query heat", 1, "check the path"),
        ("{url}", 2, "needs --query"),
        ("{url} --query heat --step 0", 2, "--step"),
        ("--query heat", 2, "only to a prometheus:// source"),
        ("prometheus://guard:hunter2@{address} --query heat", 2, "takes no credentials"),
        ("{url}/?token=hunter2 --query heat", 2, "takes no parameters"),
    ],
)
def test_wrong_calls(stored, cli, words, status, cause):
    done = cli("run", *words.format(url=stored.url, address=stored.address).split())
    assert done.status == status
    assert cause in done.err
    assert "hunter2" not in done.err


def test_a_token_is_sent_and_never_shown(proxy, cli, monkeypatch):
    monkeypatch.setenv("STREAMGUARD_PROMETHEUS_TOKEN", f"{PASSWORD}\n")
    monkeypatch.setenv("STREAMGUARD_PROMETHEUS_TENANT", "north")
    proxy.answer = lambda request: (403, json.dumps({"error": f"bad {request.headers['Authorization']}"}))
    done = cli("run", proxy.url, "--query", "heat")
    headers = proxy.requests[0].headers
    assert (headers["Authorization"], headers["X-Scope-OrgID"]) == (f"Bearer {PASSWORD}", "north")
    assert done.status == 1
    assert "bad Bearer ***" in done.err


def test_tls_and_a_password(started, cli, tmp_path, monkeypatch):
    cert, key = certificate(tmp_path)
    web = {"tls_server_config": {"cert_file": str(cert), "key_file": str(key)}, "basic_auth_users": {"guard": HASHED}}
    (tmp_path / "web.yml").write_text(json.dumps(web))
    server = started(Prometheus(tmp_path, "--web.config.file=web.yml"))
    words = "run", f"prometheus+https://{server.address}", "--query", "7", "--from", "latest", "--stop-at-end"
    assert "certificate is not trusted" in cli(*words).err
    monkeypatch.setenv("STREAMGUARD_PROMETHEUS_CA_FILE", str(cert))
    assert "401 Unauthorized; check the [prometheus] settings" in cli(*words).err
    monkeypatch.setenv("STREAMGUARD_PROMETHEUS_USERNAME", "guard")
    monkeypatch.setenv("STREAMGUARD_PROMETHEUS_PASSWORD", PASSWORD)
    assert [row["value"] for row in cli(*words).rows] == [7]


def test_following_skips_and_repeats_no_step_through_a_kill_and_an_outage(started, tmp_path):
    (tmp_path / "own.prom").write_text("# TYPE hits counter\nhits 5\n# TYPE queue_count gauge\nqueue_count 3\n")
    server = started(Prometheus(tmp_path, target=started(NodeExporter(tmp_path)).address))
    server.until(lambda: server.has("hits"))
    queries = (f"--query={query}" for query in ("clock = time()", "hits", "queue_count", "node_cpu_seconds_total"))
    words = "run", server.url, *queries, "--step=500ms", "--from=10s", "--state=state", "-o", "rows.jsonl"

    def clock():
        return by_series(records(tmp_path / "rows.jsonl"))["clock"]

    def follows(guard):
        now = time.time() - 2
        guard.until(lambda: clock() and clock()[-1][0] > now)

    follows(guard := started(monitor(tmp_path, *words)))
    guard.until(lambda: any(row["series"].startswith("hits") for row in records(tmp_path / "rows.jsonl")))
    server.stop()
    guard.until_it_says("Waiting for it").kill()
    guard = started(monitor(tmp_path, *words)).until_it_says("Waiting for it")
    server.start()
    follows(guard)
    server.process.send_signal(signal.SIGSTOP)
    time.sleep(1)
    assert guard.stop() == 0  # although its request hangs
    times, values = zip(*clock(), strict=True)
    assert times == values
    assert set(np.diff(times)) == {0.5}
    names = {
        name.partition(",job=")[0].partition("instance=")[0] for name in by_series(records(tmp_path / "rows.jsonl"))
    }
    assert {'hits{__type__="counter",', 'queue_count{__type__="gauge",', 'node_cpu_seconds_total{cpu="0",'} <= names
    assert not {"hits{", "queue_count{"} & names


def test_the_manual_leads_to_a_first_alert(started, tmp_path):
    exporter = started(NodeExporter(tmp_path))
    server = started(Prometheus(tmp_path, target=exporter.address))
    (command,) = recipe("prometheus.md")
    words = shlex.split(command.replace("localhost:9090", server.address).replace("deploy/", f"{ROOT}/deploy/"))[1:]
    guard = started(monitor(tmp_path, *words, "--step=1s"))
    settings = load_settings({"config": DEPLOY / "node_exporter/streamguard.toml"})
    names = {query.name for query in settings.query}
    assert {rule.match[:-2] for rule in settings.rules if rule.match[0] != "*"} <= names
    rows = tmp_path / "rows.csv"
    wanted = names - {"filesystem_used", "disk_busy"}  # a container may have no disk
    guard.until(lambda: rows.exists() and all(f'"{name}{{' in rows.read_text() for name in wanted))
    exporter.stop()
    guard.until(
        lambda: any(e["severity"] and e["series"].startswith("node_up") for e in records(tmp_path / "events.jsonl"))
    )
    assert guard.stop() == 0
