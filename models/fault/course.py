"""How an episode has gone so far: the evidence for a broken instrument, and for a second fault."""

from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats
from plantwatch.models.fault.blame import FROZEN, NOISY, Blame
from plantwatch.models.fault.detection.detector import LIMIT, STILLNESS
from plantwatch.models.fault.detection.signs import KNEE
from plantwatch.models.fault.fitted import Assessment, FittedFaults
from plantwatch.models.stored import stored

MEMORY = 128  # rows
LEAST_EVIDENCE = 12  # rows, before an offset can be laid on the instrument
STEADY, FOLLOWING = 2, 2.5  # noises: the most that an offset varies, and the least that its tag does meanwhile
IN_ORDER = 1.5  # times what the other tags seldom exceed
SETTLED, DEPARTURE, DEPARTED_ROWS = 40, 5, 8  # rows; standard deviations; rows
SPREADING, LEAST_SPREADING = 0.1, 3  # of the tags, and at least so many, that are not steady
_ERROR, _LEVEL, _OTHERS = range(3)


@stored("fault_course")
@dataclass
class Course:
    """Running means and variances over the episode's rows, in one fitted model's columns."""

    rows: int = 0
    mean: Floats | float = 0  # [what, tag]
    variance: Floats | float = 0
    departed: int = 0  # rows in a row that have left this course

    def follow(self, assessment: Assessment, row: int, blame: Blame, involved: set[str]) -> str | None:
        """Take one more row. Returns the tag of a second fault, if one that is not `involved` has now joined in."""
        detection = assessment.detection
        shift = np.array((detection.signs.error[row], detection.level[row], detection.others[row])) - self.mean
        if self.rows >= SETTLED and (tag := self._newcomer(assessment, row, shift[_ERROR], involved)):
            self.departed += 1
            return tag if self.departed >= DEPARTED_ROWS else None
        involved.update(blame.tags)
        self.rows, self.departed = self.rows + 1, 0
        rate = 1 / min(self.rows, MEMORY)
        self.mean, self.variance = self.mean + rate * shift, (1 - rate) * (self.variance + rate * np.square(shift))
        return None

    def persists(self, assessment: Assessment, row: int) -> bool:
        """Whether the largest steady offset is still there, on a row where a move has made the signs count for less.

        On a rough plant the errors during a move say nothing.
        """
        if self.rows < LEAST_EVIDENCE or assessment.model.detector.scales.is_rough:
            return False
        errors = np.asarray(self.mean)[_ERROR]
        column = int(np.abs(errors).argmax())
        limit = max(KNEE * np.sinh(assessment.model.detector.limits[column]), DEPARTURE)
        return bool(
            abs(errors[column]) > limit and assessment.detection.signs.error[row, column] / errors[column] > 0.5
        )

    def _newcomer(self, assessment: Assessment, row: int, shift: Floats, involved: set[str]) -> str | None:
        model, detection = assessment.model, assessment.detection
        assert isinstance(self.variance, np.ndarray)
        # While a fault is still spreading, each new tag that it reaches is no news.
        if np.count_nonzero(self.variance[_ERROR] > STEADY**2) > max(SPREADING * len(shift), LEAST_SPREADING):
            return None
        usual = np.maximum(np.sinh(model.detector.limits[: len(shift)]), 1)
        sizes = np.abs(shift) / np.maximum(np.sqrt(self.variance[_ERROR]), usual)
        for frozen in np.flatnonzero(model.detector.of_tags(detection.channels[row])[STILLNESS] > LIMIT):
            if model.tags[frozen] not in involved:
                return model.tags[frozen]
        column = int(sizes.argmax())
        # An error that shrinks is the first fault going away.
        grew = abs(detection.signs.error[row, column]) > abs(shift[column]) / 2
        return model.tags[column] if sizes[column] > DEPARTURE and grew and model.tags[column] not in involved else None

    def blames_sensor(self, model: FittedFaults, blame: Blame) -> bool:
        """Whether the first tag's instrument is wrong while the process is in order.

        A frozen reading speaks for itself, unless it rests at an end of its range. Any other needs two tags that agree
        against it. One that is off must also go on following them, at a steady distance: a derate or a limit does not.
        """
        if not self.rows or blame.tags[0] not in model.tags:
            return False
        column, direction, detector = model.tags.index(blame.tags[0]), blame.directions[0], model.detector
        mean, spread = np.asarray(self.mean)[:, column], np.sqrt(np.asarray(self.variance)[:, column])
        if mean[_OTHERS] > IN_ORDER * max(model.usual_others, 1):
            return False
        if direction == FROZEN:
            low, high = model.ranges[:, column]
            return FROZEN not in blame.directions[1:] and bool(low < blame.readings[0] < high)
        if not np.concatenate([group.witnessed for group in detector.groups])[column]:
            return False
        follows = spread[_ERROR] < STEADY and spread[_LEVEL] > FOLLOWING * detector.noise[column]
        return self.rows >= LEAST_EVIDENCE and bool(direction == NOISY or follows)
