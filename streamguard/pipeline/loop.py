"""The one loop behind every command that monitors: read, judge, write, keep."""

from collections.abc import Callable, Sequence

from streamguard.core.ports import Keeper, Observer, Source
from streamguard.core.records import Batch, Output
from streamguard.pipeline.engine import Engine
from streamguard.pipeline.outputs import Outputs


def watch(
    source: Source,
    engine: Engine,
    outputs: Outputs,
    *,
    observers: Sequence[Observer] = (),
    keeper: Keeper | None = None,
    amend: Callable[[Batch, Output], Output] = lambda _, output: output,
    flush: bool = True,
) -> None:
    """Run until the source ends. `amend` may change the events; without `flush`, waiting rows stay in the engine."""

    def hand_on(batch: Batch, output: Output) -> None:
        output = amend(batch, output)
        outputs.write(batch, output)
        for observer in observers:
            observer.see(batch, output)

    while (batch := source.read()) is not None:
        hand_on(batch, engine.process(batch.readings))
        if keeper:
            keeper.keep(batch, outputs.confirm)
    hand_on(Batch(), engine.finish(flush))
    outputs.finish()
