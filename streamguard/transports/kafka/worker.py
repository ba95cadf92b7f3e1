"""A member of a consumer group: reads its partitions, commits, and takes over from others.

Partitions change hands only just after a commit, so a rebalance repeats nothing. Any failure has one remedy: forget
all that is not committed, and take over again from what is.
"""

import logging
import time
import uuid
from collections.abc import Callable
from threading import Event

from streamguard.core.errors import StreamguardError
from streamguard.core.records import Batch
from streamguard.core.vitals import Vitals
from streamguard.pipeline.engine import Engine
from streamguard.transports.kafka.batch_reader import BatchReader
from streamguard.transports.kafka.claims import Claims, SplitInput
from streamguard.transports.kafka.client import CommitPoint, Partition, RetriableError
from streamguard.transports.kafka.control_store import GroupControlStore
from streamguard.transports.kafka.sink import Outbox, PlainCommits, Transactions
from streamguard.transports.kafka.snapshot_store import SnapshotStore
from streamguard.transports.kafka.state_manager import StateManager, Stopped, says_split
from streamguard.transports.kafka.topics import Topics
from streamguard.transports.kafka.warm_start import WarmStart

_log = logging.getLogger("streamguard")
_PAUSE = 0.2  # seconds between tries
_WAIT_TO_BE_ALONE = 60.0  # seconds
_WARN_AFTER = 30.0  # seconds


class Worker:
    def __init__(
        self,
        topics: Topics,
        state_topic: str,
        commits: PlainCommits | Transactions,
        engine: Engine,
        vitals: Vitals,
        history_engine: Engine | None,
        stop: Event,
    ) -> None:
        """`history_engine` has learned `--history`, if that was given."""
        self._topics, self._commits, self._settings, self._vitals = topics, commits, engine.settings, vitals
        self._group = str(engine.settings.consumer_group)
        self._outbox = Outbox(topics.client)
        self._batches = BatchReader(topics, engine, vitals)
        store = SnapshotStore(topics.client, self._outbox, state_topic, self._group, vitals)
        self._claims = Claims(topics, self._batches.affinity, self._outbox, state_topic, engine.settings, vitals)
        self._warm_start = WarmStart(history_engine, engine, self._batches.affinity, self._claims.is_elsewhere)
        self._state = StateManager(store, topics, self._batches, self._warm_start, engine, vitals, stop)
        self.control = GroupControlStore(topics, self._batches.affinity, self._outbox, state_topic, engine, vitals)
        self._engine = engine
        self._member = topics.client.member(self._group)
        self._subscribed: list[str] = []
        self._committed: dict[Partition, CommitPoint] = {}  # of the partitions whose state is in the engine
        self.confirm: Callable[[], None] = lambda: None
        self._working = self._warned = False
        self._next_commit = 0.0
        self._refusal: tuple[SplitInput, float] | None = None  # and when to give up waiting for the others to leave
        vitals.restoring = True

    def read(self) -> Batch | None:
        try:
            return self._read()
        except RetriableError as error:
            self._roll_back(error)
        except SplitInput as refusal:
            self._refuse(refusal)
        except Stopped:
            self._drop_everything()
        return Batch()

    def finish(self) -> None:
        if self._working:
            self._commit()
            self._state.save(self._batches.done(), everything=self._settings.flush)

    def close(self) -> None:
        for part in (
            self._commits,
            self._member,
            self._claims,
            self.control,
            self._batches,
            self._outbox,
            self._topics.client,
        ):
            part.close()

    def _read(self) -> Batch | None:
        """Whatever an earlier call returned has been judged and written by now."""
        self._topics.look_now_and_then()
        if not self._vitals.connected and (gone := self._committed.keys() - self._topics.partitions):
            raise RetriableError(f"Topic {min(gone).topic} has been deleted.")
        has_news = self.control.has_news() or self._engine.settings is not self._settings
        due = time.monotonic() >= max(0 if has_news else self._next_commit, self._claims.hold_commits_until)
        due |= self._state.has_many_cuts
        if not self._working or (due and self._vitals.connected):
            self._checkpoint()
            self._follow_group()
        if not self._working:
            return Batch()
        if strays := self._claims.strays():
            self._state.dismiss(strays)
            return Batch()
        if self._batches.finished:
            self._checkpoint()
            return None
        batch = self._batches.read()
        self._claims.check_batch()
        self._warm_start.restore_new_series(batch.readings)
        return batch

    def _checkpoint(self) -> None:
        if self._working:
            self._claims.check_others()
            self._commit()
            self.control.place()
            # A rerun must not cross a reload, as it would judge what came before under the new settings.
            is_reloaded, self._settings = self._engine.settings is not self._settings, self._engine.settings
            if self._state.due or is_reloaded:
                self._state.save(self._batches.done(), everything=is_reloaded)
        self._next_commit = time.monotonic() + self._settings.commit_every

    def _commit(self) -> None:
        started, commit_points = time.monotonic(), self._state.commit_points()
        self.control.flush()
        if commit_points == self._committed and not self._commits.open:
            self.confirm()
            # A failed commit is over once work goes on with nothing to commit, as when its partition has moved away.
            self._vitals.commits.failing &= self._vitals.restoring
            return
        try:
            self.confirm()
            self._commits.commit(commit_points, self._member)
        except Exception:
            self._vitals.commits.failed()
            raise
        self._committed = commit_points
        self._vitals.commits.succeeded(time.monotonic() - started)

    def _follow_group(self) -> None:
        names = sorted({partition.topic for partition in self._topics.partitions})
        if not (names or self._subscribed):  # a pattern that matches nothing yet
            self._vitals.restoring = False
            return time.sleep(_PAUSE)
        if names and names != self._subscribed:
            self._member.subscribe(names)
            self._subscribed = names
        if self._member.poll():
            self._working, self._refusal = False, None
            self._vitals.rebalances += self._member.partitions() is not None
        partitions = self._member.partitions()
        if self._refusal:
            if time.monotonic() > self._refusal[1]:
                raise StreamguardError(str(self._refusal[0]))
            time.sleep(_PAUSE)
        elif partitions is None:
            self._wait_for_group()
        elif not self._working:
            self._take_over(partitions)

    def _wait_for_group(self) -> None:
        self._vitals.restoring = True
        if not self._warned and time.monotonic() > self._vitals.last_progress + _WARN_AFTER:
            _log.warning(
                "Group %s has yet to give this worker its partitions. Another member may be busy; or there are fewer "
                "brokers than offsets.topic.replication.factor.",
                self._group,
            )
            self._warned = True

    def _take_over(self, assigned: list[Partition]) -> None:
        self._vitals.restoring, self._warned = True, False
        self._topics.look()
        partitions = sorted(set(assigned) & set(self._topics.partitions))  # the group hears late of a deletion
        self._vitals.connected = True
        # A transactional id that is named after a partition fences its last owner at once, and is no other member's.
        self._commits.restart(f"streamguard-{self._group}-{min(partitions) if partitions else uuid.uuid4()}")
        committed = self._member.committed(partitions)
        self._claims.take_over(partitions, split=any(map(says_split, committed.values())))
        kept = {
            each: commit_point for each, commit_point in self._committed.items() if committed.get(each) == commit_point
        }
        if self._batches.affinity.order_matters and kept != self._committed:
            kept = {}
        self._state.keep_only(list(kept))
        self.control.take_over(partitions)
        start = self._state.recover([partition for partition in partitions if partition not in kept], committed)
        self._batches.open(start | {partition: commit_point.offset for partition, commit_point in kept.items()})
        self._claims.check_all()
        self._committed, self._working = committed, True
        self._checkpoint()  # a rerun needs a snapshot to start from, be it an empty one
        self._vitals.restoring = False
        self._vitals.progressed()
        _log.info(
            "Reading %d of %d partitions in group %s.", len(partitions), len(self._topics.partitions), self._group
        )

    def _roll_back(self, error: RetriableError) -> None:
        if self._working:
            _log.warning("%s Going back to the last commit.", error)
        else:
            self._batches.lost_contact(error)
        self._drop_everything()
        time.sleep(_PAUSE)

    def _refuse(self, refusal: SplitInput) -> None:
        """The worker with the first partition stays, so that the stream goes on when the others have left."""
        self._drop_everything()
        if self._topics.partitions[0] not in (self._member.partitions() or []):
            raise StreamguardError(str(refusal)) from None
        _log.warning("%s Waiting for the other workers to leave.", refusal)
        self._refusal = refusal, time.monotonic() + _WAIT_TO_BE_ALONE

    def _drop_everything(self) -> None:
        self._commits.close()
        self._state.keep_only([])
        self._committed, self._working = {}, False
        self._vitals.restoring, self._vitals.lag = True, {}


class WorkerKeeper:
    """The worker commits as it reads, so all that it needs from the loop is the way to confirm the outputs."""

    def __init__(self, worker: Worker) -> None:
        self._worker, self.control = worker, worker.control

    def keep(self, batch: Batch, confirm: Callable[[], None]) -> None:
        self._worker.confirm = confirm

    def close(self, confirm: Callable[[], None]) -> None:
        self._worker.confirm = confirm
        self._worker.finish()
