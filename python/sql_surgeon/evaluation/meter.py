"""The time and the memory that a piece of work takes."""

import time
import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sql_surgeon.units import MB


@dataclass
class Usage:
    elapsed_seconds: float = 0
    peak_memory_mb: float = 0  # of the Python heap, beyond what it held at the start


@contextmanager
def metered() -> Iterator[Usage]:
    """The figures are set when the block ends."""
    usage, already_tracing, started = Usage(), tracemalloc.is_tracing(), time.monotonic()
    tracemalloc.start()
    tracemalloc.reset_peak()
    held, _ = tracemalloc.get_traced_memory()
    try:
        yield usage
    finally:
        usage.elapsed_seconds = time.monotonic() - started
        usage.peak_memory_mb = (tracemalloc.get_traced_memory()[1] - held) / MB
        if not already_tracing:
            tracemalloc.stop()
