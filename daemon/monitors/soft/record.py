"""A version's validation record: the evidence on which an engineer signs it off."""

from dataclasses import dataclass
from math import isnan

from plantwatch.connectors.errors import UserError
from plantwatch.daemon.settings.soft import SoftSensorSettings
from plantwatch.models.scoring import Comparison
from plantwatch.models.soft.lab_results import LabResults
from plantwatch.models.soft.provenance import Provenance
from plantwatch.models.soft.rivals import Skill, skill
from plantwatch.models.soft.sensor import SoftSensorModel
from plantwatch.models.soft.validation import Accuracy, Check, accuracy, compare, own_checks, published_checks
from plantwatch.models.versions import Version, Versions


@dataclass(frozen=True)
class RecordedTag:
    """An input, and the range of its readings among the version's samples, where that was recorded."""

    tag: str
    weight: float
    delay: int
    raises: bool
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class RecordedChecks:
    """Lab results beside estimates that were made without them."""

    checks: list[Check]
    accuracy: Accuracy | None


@dataclass(frozen=True)
class ValidationRecord:
    """The evidence on one version, which later rows leave as it is. Times and delays are in microseconds."""

    monitor: str
    asset: str | None
    target: str
    unit: str | None
    as_of: int  # the latest row
    number: int
    made: int
    standing: str  # in words, such as "Serving, pinned"
    recipe: str
    why: str
    real_samples: int
    virtual_samples: int
    approved_by: str | None
    approved_at: int | None
    skill: Skill  # of the sensor, over all its results
    own: RecordedChecks  # the results since it was fitted
    earlier: RecordedChecks  # those before, as the versions of the time estimated them
    serving_number: int | None
    against_serving: Comparison | None
    tags: list[RecordedTag]
    samples: list[tuple[int, float]]  # that it was fitted on, as far as they are still known
    config: str  # when it was fitted; empty if that was not recorded
    config_now: str


def validation_record(
    name: str, asset: str | None, model: SoftSensorModel, settings: SoftSensorSettings, number: int
) -> ValidationRecord:
    versions, labs = model.versions, model.state.labs.unpacked()
    if (version := versions.find(number)) is None:
        known = f"{versions.history[-1].number} is the latest" if versions.history else "there has been no fit yet"
        raise UserError(f"{name!r} remembers no version {number}; {known}")
    provenance, serving = model.state.provenance.get(number), versions.serving
    own = own_checks(version, model.answerer, labs)
    judged = {check.result.serial for check in own}
    earlier = published_checks([r for r in labs.results if r.time <= version.time and r.serial not in judged])
    theirs = own_checks(serving, model.answerer, labs) if serving and serving is not version else []
    return ValidationRecord(
        monitor=name,
        asset=asset,
        target=settings.target,
        unit=settings.unit,
        as_of=model.memory.clock or version.time,
        number=number,
        made=version.time,
        standing=_standing(version, versions),
        recipe=version.recipe,
        why=version.why,
        real_samples=version.real_samples,
        virtual_samples=version.virtual_samples,
        approved_by=version.approved_by,
        approved_at=version.approved_at,
        skill=skill(labs.scorecard),
        own=RecordedChecks(own, accuracy(own)),
        earlier=RecordedChecks(earlier, accuracy(earlier)),
        serving_number=versions.serving_number,
        against_serving=compare(own, theirs),
        tags=_tags(version, provenance),
        samples=_samples(version, provenance, labs),
        config=provenance.config if provenance else "",
        config_now=settings.options.config,
    )


def _standing(version: Version, versions: Versions) -> str:
    if version.number == versions.serving_number:
        return "Serving, pinned" if versions.pinned else "Serving"
    if version.number == versions.candidate_number:
        return "Waiting for approval"
    return "Has served" if version.promoted else "Has not served"


def _tags(version: Version, provenance: Provenance | None) -> list[RecordedTag]:
    if provenance is None:
        return [RecordedTag(**each) for each in version.evidence.get("inputs", [])]
    ranges = {
        tag: [None if isnan(end) else end for end in own[2:]]
        for tag, own in zip(provenance.tags, provenance.table.tolist())
    }
    return [
        RecordedTag(**each, low=ranges[each["tag"]][0], high=ranges[each["tag"]][1]) for each in provenance.ranking()
    ]


def _samples(version: Version, provenance: Provenance | None, labs: LabResults) -> list[tuple[int, float]]:
    if provenance and provenance.sample_times is not None and provenance.sample_values is not None:
        return list(zip(provenance.sample_times.tolist(), provenance.sample_values.tolist()))
    seen = (
        s for s in labs.samples if (s.serial <= provenance.last_serial if provenance else s.arrived <= version.time)
    )
    return [(sample.time, sample.value) for sample in seen]
