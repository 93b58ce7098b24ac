"""Say which tags a soft sensor follows and how late, and draw its samples."""

import numpy as np

from plantwatch.models.arrays import Floats
from plantwatch.models.soft.provenance import Provenance
from plantwatch.models.soft.student import Distillation

_DRAWN = 150


def provenance_of(distilled: Distillation) -> Provenance:
    """The samples and tags behind a fit.

    A tag's effect is how much the prediction moves with it, given the slopes at the real samples. Its delay, in the
    unit of the windows, is where in the past that effect is centred.
    """
    tags, edges = distilled.samples.tags, distilled.samples.edges
    slopes = distilled.slopes.reshape(len(distilled.slopes), -1, len(tags))
    rows = (distilled.rows - distilled.rows.mean(axis=0)).reshape(len(distilled.rows), -1, len(tags))
    moments = [each.transpose(2, 1, 0) @ each.transpose(2, 0, 1) / len(each) for each in (rows, slopes)]
    effects = np.sqrt(np.maximum((moments[0] * moments[1]).sum(axis=(1, 2)), 0))
    by_window = np.abs(slopes.mean(axis=0)) + 1e-30
    by_window *= by_window >= by_window.max(axis=0) / 2
    middles = (edges[:-1] + edges[1:] - edges[1]) / 2
    delays = np.round(middles @ by_window / by_window.sum(axis=0) / edges[1])
    weights = np.copysign(effects / max(effects.sum(), 1e-30), slopes.sum(axis=(0, 1)))
    samples, newest = distilled.samples, distilled.samples.means[:, 0]
    table = np.column_stack([weights, delays, np.fmin.reduce(newest), np.fmax.reduce(newest)]).astype(np.float32)
    return Provenance(int(samples.serials.max()), tags, int(edges[1]), table, samples.times.copy(), samples.y)


def picture(distilled: Distillation, sampler: str, count: int) -> tuple[Floats, Floats]:
    """Real and virtual samples, each as its place along the main direction and its target."""
    main = distilled.projection[:, 0] * np.sign(distilled.slopes.mean(axis=0) @ distilled.projection[:, 0])
    virtual, targets = distilled.virtual[sampler] if count else (distilled.real[:0], distilled.real_targets[:0])
    shown, samples = slice(min(count, _DRAWN)), distilled.samples
    taught = samples.levels.get(samples.regime, np.median(samples.y)) + distilled.warp.back(targets[shown])
    real, drawn = np.column_stack([distilled.real @ main, samples.y]), np.column_stack([virtual[shown] @ main, taught])
    return real.astype(np.float32), drawn.astype(np.float32)
