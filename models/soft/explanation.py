"""Say which tags a soft sensor follows and how late, and draw its samples."""

from typing import Any

import numpy as np

from plantwatch.models.arrays import Floats
from plantwatch.models.soft.student import Distillation

_RANKED = 12
_DRAWN = 150


def ranked_tags(room: Distillation) -> list[dict[str, Any]]:
    """Most telling first: `tag`, `weight` (a share of 1), `delay`, and whether more of it `raises` the target.

    A tag's effect is how much the prediction moves with it, given the slopes at the real samples. Its delay, in the
    unit of the windows, is where in the past that effect is centred.
    """
    tags, edges = room.lessons.tags, room.lessons.edges
    slopes = room.slopes.reshape(len(room.slopes), -1, len(tags))
    rows = (room.rows - room.rows.mean(axis=0)).reshape(len(room.rows), -1, len(tags))
    covariances = np.einsum("rvt,rwt->tvw", rows, rows) / len(rows)
    effects = np.sqrt(np.maximum(np.einsum("svt,tvw,swt->t", slopes, covariances, slopes, optimize=True), 0))
    by_window = (slopes**2).mean(axis=0) + 1e-30
    by_window *= by_window >= by_window.max(axis=0) / 4
    middles = (edges[:-1] + edges[1:] - edges[1]) / 2
    delays = np.round(middles @ by_window / by_window.sum(axis=0) / edges[1]) * edges[1]
    weights, raises = effects / max(effects.sum(), 1e-30), slopes.sum(axis=(0, 1)) > 0
    return [
        {
            "tag": tags[tag],
            "weight": round(float(weights[tag]), 3),
            "delay": int(delays[tag]),
            "raises": bool(raises[tag]),
        }
        for tag in np.argsort(-weights, kind="stable")[:_RANKED]
    ]


def picture(room: Distillation, sampler: str, count: int) -> tuple[Floats, Floats]:
    """Real and virtual samples, each as its place along the main direction and its target."""
    main = room.projection[:, 0] * np.sign(room.slopes.mean(axis=0) @ room.projection[:, 0])
    virtual, targets = room.virtual[sampler] if count else (room.real[:0], room.real_targets[:0])
    shown, lessons = slice(min(count, _DRAWN)), room.lessons
    taught = lessons.levels.get(lessons.regime, np.median(lessons.y)) + room.warp.back(targets[shown])
    real, drawn = np.column_stack([room.real @ main, lessons.y]), np.column_stack([virtual[shown] @ main, taught])
    return real.astype(np.float32), drawn.astype(np.float32)
