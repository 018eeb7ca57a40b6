"""The broker's own log, on standard error."""

import json
import logging
import re
import traceback
from datetime import UTC, datetime

from intentd.web.meter import request_log

_SECRET = re.compile(r"it[dp]_[\w-]{20,}")


def configure(log_format: str) -> None:
    handler = logging.StreamHandler()
    if log_format == "json":
        handler.setFormatter(_JsonLines())
        request_log.setLevel(logging.INFO)
    else:
        handler.setFormatter(_Text("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _SECRET.sub("[secret]", super().format(record))


class _JsonLines(logging.Formatter):
    """Of an exception it gives the type and the places, since its words may quote a request."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.extract_tb(error.__traceback__)
            line["error"] = type(error).__name__
            line["stack"] = [f"{each.filename}:{each.lineno} {each.name}" for each in frames]
        return _SECRET.sub("[secret]", json.dumps(line))
