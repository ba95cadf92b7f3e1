"""The process that writes one periodic report. Its job comes on standard input, and the headline figures go back."""

import os
import pickle
import sys

import orjson

from streamguard.core.errors import StreamguardError
from streamguard.monitoring.evaluation.folders import check_writable
from streamguard.monitoring.evaluation.origin import Origin
from streamguard.monitoring.evaluation.recent import latest


def main() -> None:
    # The pipe is private to the monitor that started this process, so nothing foreign is unpickled.
    parts, settings, draft, notes = pickle.load(sys.stdin.buffer)
    os.nice(10)
    # Imported only now, so that the monitor is not kept waiting at the pipe.
    from streamguard.monitoring.evaluation import archive, report
    from streamguard.monitoring.evaluation.history import Histories

    check_writable(draft)
    origin = Origin("Recent history", notes=notes, index="../index.html")
    figures, plots = report.build(Histories(*latest(parts, settings.report_history), settings), origin)
    report.save(figures, plots, draft)
    archive.publish(draft, figures, settings.report_keep)
    sys.stdout.buffer.write(orjson.dumps(figures["totals"], option=orjson.OPT_SERIALIZE_NUMPY))


if __name__ == "__main__":
    try:
        main()
    except StreamguardError as error:
        sys.exit(str(error))
