"""The very loads that followed on similar days. It suits a site whose machines and timers return to fixed levels."""

from plantwatch.models.forecast.experts import ForecastTrainingSet, similar_days


def fit(training: ForecastTrainingSet, previous: similar_days.SimilarDays | None) -> similar_days.SimilarDays:
    return similar_days.fit(training, previous, carried=False)
