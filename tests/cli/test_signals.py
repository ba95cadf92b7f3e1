import itertools
import signal
import subprocess
import sys

from streamguard.cli.signals import stop_on_signal


def test_a_signal_at_any_moment_of_a_wait_ends_it():
    done = subprocess.run([sys.executable, __file__], capture_output=True, timeout=60, check=True)
    assert int(done.stdout) > 3


def wait_with_a_signal_at(moment):
    """Whether the wait had that many steps."""
    steps = itertools.count()

    def trace(*_):
        if next(steps) == moment:
            signal.raise_signal(signal.SIGTERM)
        return trace

    with stop_on_signal() as stop:
        sys.settrace(trace)
        stop.wait(0.01)
        sys.settrace(None)
        signalled = next(steps) > moment
        assert stop.is_set() == signalled == stop.wait(100 if signalled else -1)
    return signalled


if __name__ == "__main__":  # in a process of its own, as a failure is a deadlock
    print(len(list(itertools.takewhile(wait_with_a_signal_at, itertools.count()))))
