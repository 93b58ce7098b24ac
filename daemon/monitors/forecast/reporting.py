"""What a forecast monitor says of itself, for metrics, the replay's table and the status page."""

from typing import TYPE_CHECKING, Any

import numpy as np

from plantwatch.connectors.records import MINUTE
from plantwatch.daemon.monitors.forecast.alerts import LIMIT, NAMES
from plantwatch.daemon.monitors.report import Readout, Verdict
from plantwatch.daemon.settings.types import format_duration
from plantwatch.models.arrays import Floats
from plantwatch.models.forecast.options import ENLARGED
from plantwatch.models.forecast.panel import Panel
from plantwatch.models.forecast.scorecard import NAIVE_NAMES
from plantwatch.models.forecast.state import MOST_OTHER_TAGS, curve_points
from plantwatch.models.samplers.regression.md_mtd import draw_along_components

if TYPE_CHECKING:
    from plantwatch.daemon.monitors.forecast.monitor import Forecast

_PICTURED = 300


def readout(monitor: "Forecast") -> Readout:
    """The errors are those of the shortest horizon."""
    forecaster = monitor.state.forecaster
    if forecaster is None:
        return Readout()
    errors, naive_errors, methods = forecaster.scorecard.errors(lately=True)
    lead = int(np.abs(forecaster.leads * monitor.algorithm.plan.step - monitor.settings.horizons[0]).argmin())
    error, naive_error = _plain(np.array([errors[lead], naive_errors[lead]]) * monitor.algorithm.output_factor)
    real = int(forecaster.history.seen.sum())
    return Readout(forecaster.screen.readings, real, error, naive_error, "MAE", NAIVE_NAMES[methods[lead]])


def verdict(monitor: "Forecast") -> Verdict:
    forecaster, settings = monitor.state.forecaster, monitor.settings
    if forecaster is None:
        return Verdict(None, f"No reading of {settings.target!r} has come.", ("Check the name in `target`.",))
    scorecard, figures = forecaster.scorecard, []
    errors, naive_errors, methods = scorecard.errors(lately=False)
    for index in np.flatnonzero(scorecard.counts).tolist():
        horizon = _horizon(monitor, index)
        error, naive_error = (
            _number(values[index] * monitor.algorithm.output_factor) for values in (errors, naive_errors)
        )
        figures.append((f"MAE at {horizon}", f"{error} against {naive_error} for {NAIVE_NAMES[methods[index]]}"))
        figures.append((f"Inside the 90 % band at {horizon}", f"{100 * scorecard.coverage[index]:.0f} %"))
    for limit in _limits(monitor):
        of = f"({limit['name']})"
        figures.append((f"Peaks caught {of}", f"{limit['caught']} of {limit['peaks']}"))
        if limit["caught"]:
            figures.append((f"Mean warning time {of}", f"{limit['mean_warning'] / MINUTE:.0f} min"))
        figures.append((f"False alerts {of}", f"{limit['false_alerts']} of {limit['alerts']}"))
    if monitor.state.spikes:
        figures.append(("Spikes left out", str(monitor.state.spikes)))

    days, judged = forecaster.screen.readings / forecaster.per_day, naive_errors > 0
    if days < 3 or not judged.any():
        summary = f"{days:.1f} days of readings are too few, or too even, to judge it by."
        return Verdict(None, summary, _advice(monitor, days), tuple(figures))
    ratio = float(np.exp(np.log(np.maximum(errors[judged] / naive_errors[judged], 1e-9)).mean()))
    summary = (
        f"Over {days:.0f} days, the first included, its error was {100 * abs(1 - ratio):.0f} % "
        f"{'lower' if ratio < 1 else 'higher'} than that of the better naive forecast at each horizon."
    )
    return Verdict(ratio < 1, summary, _advice(monitor, days), tuple(figures))


def _advice(monitor: "Forecast", days: float) -> tuple[str, ...]:
    settings, state = monitor.settings, monitor.state
    blind = state.forecaster and state.forecaster.last and state.forecaster.last.unforeseen.any()
    advice = {
        "More history would help: each weekday has to be seen twice.": days < 14,
        "Set `timezone` and `holidays`, so that clock changes and public holidays are expected.": not settings.holidays,
        f"Only {MOST_OTHER_TAGS} other tags are used; choose them with `tags`.": state.tags_left_out > 0,
        "Weather forecasts did not reach every horizon; check their `known_at`, and `weather_tags`.": blind,
        f"The pretrained model did not run: {state.schedule.guest_error}": state.schedule.guest_error,
    }
    return tuple(text for text, applies in advice.items() if applies)


def horizon_figures(monitor: "Forecast", panel: Panel | None) -> list[dict[str, Any]]:
    forecaster, factor = monitor.state.forecaster, monitor.algorithm.output_factor
    assert forecaster
    scorecard, shares, present = forecaster.scorecard, forecaster.shares(panel), forecaster.present(panel)
    if alone := monitor.settings.options.served_alone:
        serving = forecaster.names.index(alone) if panel and alone in panel.experts else 0
        shares = np.broadcast_to(np.arange(len(present)) == serving, shares.shape).astype(float)
    errors, naive_errors, methods = scorecard.errors(lately=True)
    own_errors = forecaster.blend.errors() * factor
    return [
        {
            "horizon": _horizon(monitor, index),
            **dict(zip(("mae", "naive_mae"), _plain(np.array([errors[index], naive_errors[index]]) * factor))),
            "naive": NAIVE_NAMES[methods[index]],
            "coverage": float(scorecard.coverage[index]) if scorecard.counts[index] else None,
            "readings": int(scorecard.counts[index]),
            "experts": {
                name: {"weight": round(weight, 4), "mae": error}
                for name, here, weight, error in zip(
                    forecaster.names, present, shares[index].tolist(), _plain(own_errors[index])
                )
                if here
            },
        }
        for index in range(len(forecaster.leads))
    ]


def details(monitor: "Forecast") -> dict[str, Any]:
    state, settings, factor = monitor.state, monitor.settings, monitor.algorithm.output_factor
    grid, forecaster = state.grid, state.forecaster
    shown: dict[str, Any] = {
        "unit": settings.output_unit,
        "target": settings.target,
        "step": grid.step if grid else None,
        "timezone": settings.timezone,
        "curve": {"times": [], "value": [], "low": [], "high": []},
        "horizons": [],
        "limits": _limits(monitor),
        "samples": {"real": [], "virtual": [], "x": "load", "y": "change"},
        "inputs": {"others": list(state.others), "weather": list(state.weather.tags)},
        "pretrained_error": state.schedule.guest_error,
    }
    if grid is None or forecaster is None or forecaster.last is None:
        return shown
    points = np.array(curve_points(int(forecaster.leads[-1])))
    curve = forecaster.curve(monitor.algorithm.days(0, points[-1]), points) * factor
    shown["curve"] = dict(
        zip(("value", "low", "high"), map(_plain, curve)), times=(grid.time + grid.step * points).tolist()
    )
    shown["horizons"], shown["samples"] = horizon_figures(monitor, monitor.model), _samples(monitor)
    return shown


def _samples(monitor: "Forecast") -> dict[str, Any]:
    """Loads against the change that followed. The virtual rows are drawn in these two columns, as an illustration."""
    forecaster = monitor.state.forecaster
    assert forecaster
    history, index = forecaster.history, len(forecaster.leads) // 2
    lead = int(forecaster.leads[index])
    slots = np.flatnonzero(history.seen[lead:] & history.seen[:-lead])
    slots = np.random.default_rng(0).permutation(slots)[:_PICTURED]
    real = np.column_stack([history.load[slots], history.load[slots + lead] - history.load[slots]]).astype(float)
    real *= monitor.algorithm.output_factor
    enlarged = monitor.model is not None and ENLARGED in monitor.model.experts and len(real) > 2
    virtual = draw_along_components(real, len(real), np.random.default_rng(0)).tolist() if enlarged else []
    return {"real": real.tolist(), "virtual": virtual, "x": "load", "y": f"change over {_horizon(monitor, index)}"}


def _limits(monitor: "Forecast") -> list[dict[str, Any]]:
    settings, limits = monitor.settings, []
    for kind, watch in sorted(monitor.state.watches.items()):
        level = settings.in_load_unit(settings.limit) if kind == LIMIT else monitor.state.demand.peak
        limits.append(
            {
                "name": NAMES[kind],
                "kind": kind,
                "value": _plain(np.array([level], float) * monitor.algorithm.output_factor)[0],
                "peaks": watch.peaks,
                "caught": watch.caught,
                "mean_warning": watch.warning // watch.caught if watch.caught else None,
                "alerts": watch.alerts,
                "false_alerts": watch.false_alerts,
            }
        )
    return limits


def _horizon(monitor: "Forecast", index: int) -> str:
    assert monitor.state.forecaster
    return format_duration(int(monitor.state.forecaster.leads[index]) * monitor.algorithm.plan.step)


def _number(value: float) -> str:
    return f"{value:.0f}" if value >= 1000 else f"{value:.3g}"


def _plain(values: Floats) -> list[float | None]:
    return [value if value == value else None for value in values.tolist()]
