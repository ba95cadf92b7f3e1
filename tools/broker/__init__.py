"""A one-node Apache Kafka on 127.0.0.1, run from the jars that Maven fetches."""

import fcntl
import hashlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from base64 import urlsafe_b64encode
from pathlib import Path

ADVICE = "The Kafka broker needs Java 17 and Maven; on Debian or Ubuntu: apt install default-jdk-headless maven"
_POM = Path(__file__).with_name("pom.xml")
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamguard-broker"
_JAVA = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
# Timed-out transactions are left to the default sweep, of 10 s. At 1 s, a restart can lose their abort markers.
_PROPERTIES = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.index.size.max.bytes": 1 << 20,
    "log.retention.ms": -1,  # or messages with old timestamps would vanish within minutes
}


def available() -> bool:
    return bool(shutil.which("java") and shutil.which("mvn"))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _jars() -> Path:
    folder = _CACHE / hashlib.sha256(_POM.read_bytes()).hexdigest()[:12]
    _CACHE.mkdir(parents=True, exist_ok=True)
    with (_CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # of two first starts, one fetches and the other waits
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=_CACHE) as work:
                pom = shutil.copy(_POM, work)
                subprocess.run(["mvn", "-B", "-q", "-f", pom, "dependency:copy-dependencies"], check=True)
                Path(work, "target", "dependency").rename(folder)
    return folder


class Broker:
    """Keeps its data in `folder`. `listeners` maps further security protocols, such as SASL_SSL, to ports."""

    def __init__(
        self, folder: Path, port: int = 0, listeners: dict[str, int] | None = None, properties: dict | None = None
    ) -> None:
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.listeners = {"PLAINTEXT": self.port, **(listeners or {})}
        self.folder = folder
        controller = f"127.0.0.1:{free_port()}"
        advertised = ",".join(f"{name}://127.0.0.1:{port}" for name, port in self.listeners.items())
        everything = {
            **_PROPERTIES,
            "log.dirs": folder / "data",
            "listeners": f"{advertised},CONTROLLER://{controller}",
            "advertised.listeners": advertised,
            "listener.security.protocol.map": ",".join(["CONTROLLER:PLAINTEXT", *(f"{n}:{n}" for n in self.listeners)]),
            "controller.quorum.voters": f"1@{controller}",
            **(properties or {}),
        }
        self._config = folder / "server.properties"
        self._config.write_text("".join(f"{key}={value}\n" for key, value in everything.items()))
        self._java = [*_JAVA, "-cp", f"{_jars()}/*"]
        cluster = urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        command = [*self._java, "kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", self._config]
        subprocess.run(command, check=True, capture_output=True)

    def __enter__(self) -> "Broker":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(kill=True)

    def start(self) -> None:
        """Return once the broker answers."""
        log = self.folder / "broker.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen([*self._java, "kafka.Kafka", self._config], stdout=output, stderr=output)
        deadline = time.monotonic() + 300
        while not self._listening():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop(kill=True)
                raise RuntimeError(f"The broker did not start:\n{log.read_text()}")
            time.sleep(0.2)

    def stop(self, kill: bool = False) -> None:
        if kill:
            self.process.kill()
        else:
            self.process.terminate()
        self.process.wait()

    def _listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
