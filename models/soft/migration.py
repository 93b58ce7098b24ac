"""Read a soft sensor's state of format 1. Rows, lab results and models carry over. The teacher samples afresh."""

from dataclasses import fields
from types import SimpleNamespace

import numpy as np

from plantwatch.models.soft.history import SoftRowHistory
from plantwatch.models.soft.lab_results import LabResult, LabResults, Served
from plantwatch.models.soft.lab_table import LabTable
from plantwatch.models.soft.model import SoftModel
from plantwatch.models.soft.state import SoftState
from plantwatch.models.stored import migrates, retired

retired("soft_history", "lab_result", "lab_totals", "lab_book", "soft_ramp", from_format=1)
retired("soft_carry", "teacher_memory", "teacher_chain", "teacher_draw", from_format=1)
_FOR_EVER = 1 << 60


@migrates("soft_model", from_format=1)
def _model(old: SimpleNamespace) -> SoftModel:
    old.feature_map, old.sample_range, old.departures = old.lens, old.experience, None
    return SoftModel(**{field.name: getattr(old, field.name) for field in fields(SoftModel)})


@migrates("soft_sensor", from_format=1)
def _state(old: SimpleNamespace) -> SoftState:
    history, labs = _history(old.history), LabTable.of(_labs(old.book, len(old.tags)))
    return SoftState(old.tags, old.screen, old.operation, history, labs, old.schedule, picture=old.picture)


def _history(old: SimpleNamespace) -> SoftRowHistory:
    arrays = {name: getattr(old, name)[: old.size] for name in SoftRowHistory.empty().arrays}
    history = SoftRowHistory(old.size, arrays | {"filled": np.packbits(arrays["filled"], axis=1)})
    if history.room <= 0:
        history.thin(_FOR_EVER, 0)
    return history


def _labs(old: SimpleNamespace, tags: int) -> LabResults:
    """Format 1 scored only one rival, so the scorecard starts from the results that are kept."""
    labs = LabResults(edges=old.edges, serial=old.serial)
    for saved in old.results:
        result = LabResult(**{name: value for name, value in vars(saved).items() if name != "naive"})
        added = (0, tags - len(result.filled))
        result.means = np.pad(result.means, ((0, 0), added), constant_values=np.nan)
        result.filled = np.pad(result.filled, added, constant_values=1)
        result.served = saved.served and Served(*saved.served)
        result.rivals = labs.rivals_for(result) if result.served else None
        labs.add(result)
    labs.labels = old.labels
    return labs
