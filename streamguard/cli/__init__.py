"""The command line. Heavy libraries load only once a command is chosen, so that `--help` is quick."""

import importlib
import logging
import os
from collections.abc import Sequence

from streamguard.cli.arguments import parse
from streamguard.cli.process import collect_from_here, prepare
from streamguard.cli.screen import messages
from streamguard.core.errors import SettingsError, StreamguardError

DONE, FAILED, WRONG_CALL, INTERRUPTED = 0, 1, 2, 130

log = logging.getLogger("streamguard")


def main(words: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. Without `words`, this is the program itself."""
    if words is None:
        prepare()
    with messages():
        try:
            arguments, settings = parse(words, os.environ)
            log.setLevel(logging.WARNING if settings.quiet else logging.INFO)
            command = importlib.import_module(f"streamguard.cli.{arguments.command}")
            if words is None:
                collect_from_here()
            command.main(arguments, settings)
        except BrokenPipeError:  # whoever read the output has had enough
            return DONE
        except KeyboardInterrupt:
            return INTERRUPTED
        except StreamguardError as error:
            log.error("%s", error)
            return WRONG_CALL if isinstance(error, SettingsError) else FAILED
        except OSError as error:
            log.error("%s%s.", f"{error.filename}: " if error.filename else "", error.strerror or error)
            return FAILED
        except MemoryError:
            log.error("Out of memory: give the run more, or lower --max-series.")
            return FAILED
    return DONE
