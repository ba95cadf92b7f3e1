"""What each worker of these tests would else do at its start, done once in the process that they are forked from.

Nothing here may run a polars query, whose pool of threads would not survive the fork.
"""

import sys

import pytest  # noqa: F401

import streamguard.cli.run
import streamguard.transports.kafka.confluent
import streamguard.transports.kafka.kafka_python  # noqa: F401
from streamguard.core.compiled.cache import Cache

for name in [name for name in sys.modules if name.startswith("streamguard.")]:
    for kernel in list(vars(sys.modules[name]).values()):
        if isinstance(cache := getattr(kernel, "_cache", None), Cache):
            for signature, *_ in cache._cache_file._load_index():
                kernel.compile(signature)
