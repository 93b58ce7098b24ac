"""One fit, from kept rows to a fitted model. It runs in the trainer's process."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.fault.buffer import UNKNOWN, FaultLabel
from plantwatch.models.fault.detection.detector import LIMIT, STILLNESS
from plantwatch.models.fault.detection.fitting import HeldOut, fit_detector, watched_columns
from plantwatch.models.fault.detection.forms import longest_wraps, wraps
from plantwatch.models.fault.detection.limits import make_room, set_limits
from plantwatch.models.fault.detection.screening import upset_rows, without_glitches
from plantwatch.models.fault.detection.trends import fit_trends
from plantwatch.models.fault.fitted import FittedFaults
from plantwatch.models.fault.fleet import SharedExample
from plantwatch.models.fault.naming.matched_filters import capped, fit_filter
from plantwatch.models.fault.naming.recipes import LEAST_JUDGED, Example, Naming, NamingRecipe, fit_naming
from plantwatch.models.fault.naming.symptoms import Symptoms
from plantwatch.models.fault.options import LEAST_ROWS
from plantwatch.models.fault.peaks import channel_places
from plantwatch.models.fault.samples import ACCEPTED, ASSUMED, UNSCREENED, Samples
from plantwatch.models.fault.series import column_quantiles, runs
from plantwatch.models.stored import stored
from plantwatch.models.versions import FitResult

LEAST_ALARMED = 3  # rows; with fewer, the whole episode stands for its fault
SHORT = 0.5  # of the normal rows
HABIT = 2  # accepted alarms


class FaultTrainingSet(NamedTuple):
    """All that a fit reads. Every table has a column for each of `tags`."""

    tags: tuple[str, ...]
    deselected: frozenset[str]
    angles: frozenset[str]
    normal: Samples
    faulty: Samples
    labels: dict[int, FaultLabel]  # of the faulty rows
    peaks: Floats  # see `PeakRecord`
    upsets: Mask  # likewise
    block_means: Floats  # likewise
    accepted: int  # alarms, within the time that those cover
    shared: Sequence[SharedExample]  # by other assets
    recipes: Sequence[NamingRecipe]


@stored("fault_fit_findings")
@dataclass
class FitFindings:
    """What a fit has found out besides its model."""

    screened: Ints  # serials of the rows that were searched for upsets
    upsets: Ints  # and of those left out
    angles: tuple[str, ...] = ()  # the tags that are directions
    examples: dict[int, SharedExample] = field(default_factory=dict)  # by label


def fit(given: FaultTrainingSet) -> FitResult:
    selected = np.array([tag not in given.deselected for tag in given.tags])
    values = np.where(selected, given.normal.values.astype(float), np.nan)
    steps = given.normal.follows[1:]
    wrapping = wraps(values[:-1][steps], values[1:][steps], longest_wraps(values)).any(axis=0)
    is_angle = np.array([tag in given.angles for tag in given.tags]) | wrapping

    unscreened, kept = given.normal.labels == UNSCREENED, np.ones(len(values), bool)
    if unscreened.sum() >= LEAST_ROWS:
        plain = values[unscreened][:, ~is_angle]
        kept[unscreened] = ~upset_rows(without_glitches(plain, np.zeros(len(plain), bool)))
    normal, serials = given.normal[kept], given.normal.serials
    findings = FitFindings(serials[unscreened], serials[~kept], tuple(np.array(given.tags)[is_angle].tolist()))

    if (fitted := _fit_normal(given, normal, values[kept], is_angle)) is None:
        findings.upsets = findings.screened
        return FitResult(None, "No tag is read often enough and ever changes.", carry=findings)
    model, columns, held_out = fitted
    why = f"Fitted to {len(normal)} normal rows; no fault has been named yet."
    result = FitResult(model, why, "detector", len(normal) + len(given.faulty), carry=findings)
    result.evidence = {
        "normal_rows": len(normal),
        "labelled_normal_rows": model.vouched_rows,
        "upset_rows_left_out": len(findings.upsets),
        "tags_watched": len(model.tags),
        "operating_points": len(model.detector.scales.centres),
    }
    if not np.isfinite(model.detector.limits).all():
        result.model, result.why = None, "Its limits are not finite."
    else:
        _learn_faults(result, given, columns, held_out)
    return result


def _fit_normal(
    given: FaultTrainingSet, normal: Samples, values: Floats, is_angle: Mask
) -> tuple[FittedFaults, Ints, HeldOut] | None:
    follows, vouched = normal.follows, normal.labels > ASSUMED
    excused = normal.over & (vouched | (normal.labels == ACCEPTED))
    clean = np.where(is_angle, values, without_glitches(values, excused))
    if not (groups := watched_columns(clean, follows, is_angle)):
        return None
    columns = np.concatenate(groups)
    glitchy = float((np.isnan(clean) != np.isnan(values)).any(axis=1).mean())
    clean, false_alarms = clean[:, columns], runs(excused, follows)

    # A short false alarm is unlike the rest by definition. Held out, it would widen every limit to its own size.
    always = np.zeros(len(clean), bool)
    for run in false_alarms:
        always[run] = run.stop - run.start < SHORT * len(clean)
    vouched_rows = int(vouched.sum()) if (vouched & ~normal.over).sum() >= LEAST_ROWS else 0
    sizes = list(map(len, groups))
    detector, held_out, short_term = fit_detector(clean, follows, always, is_angle[columns], sizes, vouched_rows > 0)
    # On a rough plant, one upset is a sign of more to come. On another it has been learned, and need widen nothing,
    # unless alarms keep being accepted: its tags then wander further than any fold shows.
    weight = 1 if given.accepted >= HABIT else detector.scales.roughness
    record = given.peaks[:, channel_places(columns)] * np.where(given.upsets, weight, 1)[:, None]
    set_limits(detector, held_out.loads, record, vouched_rows > 0, glitchy, short_term.noise_share)
    make_room(detector, [clean[run] for run in false_alarms])

    model = FittedFaults(
        tuple(given.tags[column] for column in columns),
        detector,
        Symptoms.fit(held_out.smoothed, detector.of_tags(held_out.loads / detector.limits)[:, STILLNESS]),
        short_term,
        longest_wraps(clean) * ~is_angle[columns],
        np.array([column_quantiles(clean, 0.01), column_quantiles(clean, 0.99)]),
        float(np.quantile(held_out.others[:, 0], 0.9)),
        len(clean),
        vouched_rows,
        fit_trends(given.block_means[:, columns], detector),
    )
    return model, columns, held_out


def _learn_faults(result: FitResult, given: FaultTrainingSet, columns: Ints, held_out: HeldOut) -> None:
    model: FittedFaults = result.model
    examples = [(shared.end, shared.example_for(model.tags)) for shared in given.shared]
    loads: dict[str, list[Floats]] = {}
    missed: dict[str, list[Mask]] = {}
    for number, label in given.labels.items():
        if label.fault == UNKNOWN or not len(rows := given.faulty[given.faulty.labels == number]):
            continue
        parts = model.assess_kept(rows.values[:, columns], rows.follows)
        alarmed = np.concatenate([part.pressure for part in parts]) > LIMIT
        faint = bool(alarmed.sum() < LEAST_ALARMED)
        patterns = np.vstack([part.patterns(slice(None)) for part in parts])[alarmed | faint]
        example = Example(label.fault, patterns, label.length * len(patterns) / len(rows), faint)
        examples.append((label.end, example))
        result.carry.examples[number] = SharedExample.of(example, model.tags, label.end)
        loads.setdefault(label.fault, []).extend(capped(part.detection.loads) for part in parts)
        missed.setdefault(label.fault, []).append(~alarmed)
    if not examples:
        return

    usual = held_out.loads / model.detector.limits
    calm = model.symptoms.patterns(held_out.smoothed, model.detector.of_tags(usual)[:, STILLNESS])
    naming = fit_naming([example for _, example in sorted(examples, key=lambda one: one[0])], calm, given.recipes)
    model.namer, model.picture = naming.namer, naming.picture
    misses = {fault: np.concatenate(own) for fault, own in missed.items()}
    roughness = model.detector.scales.roughness
    tried = {fault: fit_filter(np.vstack(loads[fault]), misses[fault], capped(usual), roughness) for fault in loads}
    if filters := {fault: weights for fault, weights in tried.items() if weights is not None}:
        model.filters = np.column_stack(list(filters.values()))
        model.filtered = np.array([naming.namer.names.index(fault) for fault in filters])
    result.recipe, result.virtual_samples, result.why = str(naming.recipe), naming.virtual, _why(naming, given.recipes)
    result.evidence |= {
        "share_detected": {fault: round(1 - float(own.mean()), 3) for fault, own in misses.items()},
        "matched_filters": list(filters),
        "examples_from_other_assets": len(given.shared),
        "episodes_judged": naming.judged,
        "share_named": naming.scores,
    }


def _why(naming: Naming, recipes: Sequence[NamingRecipe]) -> str:
    if len(recipes) == 1:
        return "The recipe is set in the config."
    if naming.judged < LEAST_JUDGED:
        return "The default recipe serves until enough faults have come twice to compare the others."
    if naming.recipe == recipes[0]:
        return f"No recipe named {naming.judged} later episodes clearly better than the default."
    return f"It named {naming.judged} later episodes best, from the earlier ones."
