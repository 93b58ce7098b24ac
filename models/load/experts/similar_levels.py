"""The very loads that followed on similar days. It suits a site whose machines and timers return to fixed levels."""

from plantwatch.models.load.experts import Lessons, similar_days


def fit(lessons: Lessons, previous: similar_days.SimilarDays | None) -> similar_days.SimilarDays:
    return similar_days.fit(lessons, previous, carried=False)
