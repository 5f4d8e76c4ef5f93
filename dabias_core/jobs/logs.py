"""Logging to the store's log files."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

ERROR_LOG_NAME = "errors.log"  # tracebacks of jobs that failed unexpectedly
SUPERVISOR_LOG_NAME = "supervisor.log"  # standard output and error of the background processes
LOG_FORMAT = "%(asctime)s %(levelname)s %(name)s[%(process)d]: %(message)s"


def configure_background_logging() -> None:
    """Log warnings and errors of this process to standard error, which is the supervisor's log."""
    logging.basicConfig(format=LOG_FORMAT)


class _BestEffortFileHandler(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """Drop a record that cannot be written, instead of printing a traceback."""


@contextmanager
def log_to_file(logger: logging.Logger, path: Path) -> Iterator[None]:
    """Append the records of `logger` to `path` within the block. May raise `OSError`."""
    with closing(_BestEffortFileHandler(path, encoding="utf-8")) as handler:
        handler.setFormatter(logging.Formatter(LOG_FORMAT))
        logger.addHandler(handler)
        try:
            yield
        finally:
            logger.removeHandler(handler)
