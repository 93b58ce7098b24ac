"""One fit, as the trainer process runs it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plantwatch.daemon.monitors.fault.buffer import UNKNOWN, FaultLabel
from plantwatch.daemon.monitors.fault.samples import ASSUMED, UNSCREENED, Samples
from plantwatch.daemon.settings.fault import LEAST_ROWS
from plantwatch.models.arrays import Ints
from plantwatch.models.fault.detection.screening import upset_rows, without_glitches
from plantwatch.models.fault.model import FaultModel
from plantwatch.models.fault.naming.recipes import LEAST_JUDGED, NamingRecipe
from plantwatch.models.fault.training import FaultRows, NormalRows, Trained, train
from plantwatch.models.stored import stored

MOSTLY_OVER = 0.5  # of its own normal rows; no sane detector alarms on more


@stored("fault_fit")
@dataclass
class FaultFit:
    model: FaultModel | None  # None if it must not serve
    screened: Ints  # serials of the rows that were searched for upsets
    upsets: Ints  # and of those left out
    why: str
    recipe: str = "detector"
    real: int = 0
    virtual: int = 0
    evidence: dict[str, Any] = field(default_factory=dict)


def fit(
    tags: Sequence[str],
    columns: Ints,
    normal: Samples,
    faulty: Samples,
    labels: dict[int, FaultLabel],
    recipes: Sequence[NamingRecipe],
) -> FaultFit:
    """On these columns, which `tags` names."""
    unscreened = normal[normal.labels == UNSCREENED]
    upsets = unscreened.serials[:0]
    if len(unscreened) >= LEAST_ROWS:
        values = without_glitches(unscreened.values[:, columns], np.zeros(len(unscreened), bool))
        upsets = unscreened.serials[upset_rows(values)]
    normal = normal[~np.isin(normal.serials, upsets)]
    vouched = normal.labels > ASSUMED
    rows = NormalRows(normal.values[:, columns], normal.follows, normal.over & vouched)
    episodes = [
        FaultRows(label.fault, own.values[:, columns], own.follows, label.length)
        for number, label in sorted(labels.items(), key=lambda item: item[1].start)
        if label.fault != UNKNOWN and len(own := faulty[faulty.labels == number])
    ]
    result = FaultFit(None, unscreened.serials, unscreened.serials, "No tag is read often enough and ever changes.")
    if trained := train(tags, rows, episodes, recipes):
        result.upsets = upsets
        trained.model.vouched = bool((vouched & ~normal.over).sum() >= LEAST_ROWS)
        result.real = len(normal) + sum(len(episode.values) for episode in episodes)
        _describe(result, trained, recipes)
        result.evidence |= {"labelled_normal_rows": int(vouched.sum()), "upset_rows_left_out": len(upsets)}
        pressure = trained.model.assess(
            trained.model.new_tracker(), rows.values[:, trained.columns], rows.follows
        ).pressure
        if np.isfinite(pressure).all() and (pressure > 1).mean() < MOSTLY_OVER:
            result.model = trained.model
        else:
            result.why = "It would alarm on the normal rows that it was fitted to."
    return result


def _describe(result: FaultFit, trained: Trained, recipes: Sequence[NamingRecipe]) -> None:
    model, naming = trained.model, trained.naming
    result.evidence = {"normal_rows": model.normal_rows, "tags_watched": len(model.tags)}
    result.why = f"Fitted to {model.normal_rows} normal rows; no fault has been named yet."
    if naming is None:
        return
    result.recipe, result.virtual = str(naming.recipe), naming.virtual
    result.evidence |= {
        "share_detected": trained.caught,
        "lookouts": [naming.namer.names[number] for number in model.looked_for],
        "episodes_judged": naming.judged,
        "share_named": naming.scores,
    }
    if len(recipes) == 1:
        result.why = "The recipe is set in the config."
    elif naming.judged < LEAST_JUDGED:
        result.why = "The default recipe serves until enough faults have come twice to compare the others."
    elif naming.recipe == recipes[0]:
        result.why = f"No recipe named {naming.judged} later episodes clearly better than the default."
    else:
        result.why = f"It named {naming.judged} later episodes best, from the earlier ones."
