"""Outputs as JSON, the same in Kafka and in files."""

from collections.abc import Mapping
from functools import cache
from itertools import repeat
from typing import Any

import msgspec
import numpy as np
import orjson

from plantwatch.connectors.parsing.times import format_time
from plantwatch.daemon.engine.output import Predictions
from plantwatch.daemon.ingest.rejects import HISTORY, Reject
from plantwatch.daemon.monitors.outputs import Alert
from plantwatch.daemon.settings.source import SourceSettings
from plantwatch.models.rows import Answers

_OPTIONS = orjson.OPT_NAIVE_UTC | orjson.OPT_UTC_Z | orjson.OPT_SERIALIZE_NUMPY  # and NaN always becomes null
_encode_entry = msgspec.json.Encoder(enc_hook=lambda numpy_value: numpy_value.tolist()).encode  # here too
STATUSES = ("good", "uncertain", "bad")


def output_key(monitor: str, asset: str | None) -> bytes:
    return (monitor if asset is None else f"{monitor}/{asset}").encode(errors="replace")


def statuses(answers: Answers) -> tuple[list[str], list[tuple[str, ...]]]:
    """Each entry's status and reasons."""
    count = len(answers.times)
    holding = {reason: where for reason, where in (answers.doubts | answers.notes).items() if where.any()}
    names = sorted(holding)
    masks = [answers.answered, *(holding[name] for name in names)]
    steady = all(mask.all() for mask in masks)  # as it mostly is: every entry has the same reasons
    cases = list(zip(*(mask[: 1 if steady else count].tolist() for mask in masks)))
    meaning = {}
    for case in set(cases):
        reasons = tuple(name for name, holds in zip(names, case[1:]) if holds)
        doubted = any(reason in answers.doubts for reason in reasons)
        meaning[case] = ("bad" if not case[0] else "uncertain" if doubted else "good"), reasons
    times = count if steady else 1
    return [meaning[case][0] for case in cases] * times, [meaning[case][1] for case in cases] * times


def _iso_times(times: Any) -> list[str]:
    return orjson.loads(orjson.dumps(np.array(times, np.int64).view("datetime64[us]"), option=_OPTIONS))


@cache
def _entry_type(names: tuple[str, ...]) -> type:
    return msgspec.defstruct("Prediction", names, gc=False)


def encode_predictions(block: Predictions) -> list[bytes]:
    answers = block.answers
    status, reasons = statuses(answers)
    fields = {
        "time": _iso_times(answers.times),
        "valid_until": _iso_times(answers.times + block.lifetime),
        "monitor": repeat(block.monitor),
        "kind": repeat(block.kind),
        "asset": repeat(block.asset),
        "model": repeat(answers.model),
        "status": status,
        "reasons": reasons,
    }
    for name, column in answers.columns.items():
        if name == "target_time":
            fields[name] = _iso_times(column)
        else:
            fields[name] = column.tolist() if isinstance(column, np.ndarray) else column
    # Two maps over C functions, so that no Python runs for each row.
    return list(map(_encode_entry, map(_entry_type(tuple(fields)), *fields.values())))


def encode_alert(alert: Alert) -> bytes:
    fields = {**vars(alert), "time": format_time(alert.time), "started": format_time(alert.started)}
    extra = fields.pop("extra")
    return orjson.dumps({**fields, **extra}, option=_OPTIONS)


def encode_rejects(rejects: list[Reject], sources: Mapping[str, SourceSettings]) -> list[bytes]:
    return [_encode_reject(reject, sources.get(reject.source)) for reject in rejects]


def _encode_reject(reject: Reject, source: SourceSettings | None) -> bytes:
    place: dict[str, Any] = dict.fromkeys(("topic", "partition", "offset"))
    if source and reject.partition >= 0:
        place = {"topic": source.topic, "partition": reject.partition, "offset": reject.offset}
    elif source and (file := source.history if reject.partition == HISTORY else source.file):
        place |= {"file": file.name, "line": reject.offset}
    return orjson.dumps(
        {
            "source": reject.source,
            **place,
            "reason": reject.reason,
            "detail": reject.detail[:1000].encode(errors="replace").decode(),
            "count": reject.count,
            "time": None if reject.time is None else format_time(reject.time),
            "asset": reject.asset,
            "monitor": reject.monitor,
            "message": None if reject.message is None else reject.message.decode(errors="replace"),
        }
    )
