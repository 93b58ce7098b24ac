"""State of every format that has been released keeps opening, whole. See tools/stored_sample.py."""

import shutil
from contextlib import closing
from itertools import takewhile

import msgspec
import pytest

from plantwatch.connectors.records import MINUTE, Message
from plantwatch.daemon.engine.commands import Reconcile
from plantwatch.daemon.engine.engine import Engine
from plantwatch.daemon.engine.playback import make_fit
from plantwatch.daemon.runtime import format_1
from plantwatch.daemon.runtime.journal import Repeater
from plantwatch.daemon.runtime.shard_state import from_items
from plantwatch.daemon.settings.loading import load_config
from plantwatch.daemon.simulation.export import START
from plantwatch.daemon.simulation.plant import simulate
from plantwatch.daemon.state import codec, records
from plantwatch.daemon.state.mirror import Mirror
from tests.support.driving import Driven, fit_here
from tools.stored_sample import METER_LEAD, MINUTES, SAMPLES


@pytest.mark.parametrize("number", range(1, codec.FORMAT + 1))
def test_the_plant_carries_on_from_a_sample(number, tmp_path):
    sample = SAMPLES / f"format-{number}.sqlite"
    config = load_config(sample.with_suffix(".toml"), {})
    with closing(Mirror(shutil.copy(sample, tmp_path))) as mirror:
        items, journal, *_ = records.read(mirror.get)
    state, saved = from_items(items)
    journal = format_1.migrate_journal(journal, state, saved, {}) if number == 1 else journal
    engine = Engine(config, saved)
    Repeater(state, engine, {}, exact=False).repeat(journal, 0)
    engine.apply(Reconcile())
    for key in engine.fits_due():
        make_fit(engine.apply, key, fit_here)
    monitors = {name: runner.monitor for (name, _), runner in engine.runners.items()}
    assert not engine.new_monitors
    assert all(monitors[name].memory.versions.serving.model is not None for name in ("impurity", "column", "site_load"))
    assert monitors["impurity"].readout().real_samples >= 30
    assert monitors["impurity"].memory.versions.pinned
    (alert,) = monitors["column"].memory.open_alerts.values()

    # The same plant goes on: through the end of the fault, with lab results and so with fits.
    sent = takewhile(lambda one: one.known < START + (MINUTES + 120) * MINUTE, simulate(START, meter_lead=METER_LEAD))
    later = [one for one in sent if one.known >= START + MINUTES * MINUTE]
    feeds = {
        (name, 0): [Message(msgspec.json.encode(one.fields)) for one in later if one.source == name]
        for name in engine.config.sources
    }
    driven = Driven(engine)
    driven.read(feeds)
    assert {prediction["status"] for prediction in driven.predictions} <= {"good", "uncertain"}
    assert (driven.alerts[0]["id"], driven.alerts[0]["state"]) == (alert.id, "resolved")
    results = {one.fields["time"]: one.fields["impurity"] for one in later if one.source == "lab"}
    sampled = [p for p in driven.predictions if p["monitor"] == "impurity" and p["time"] in results]
    in_range = [p for p in sampled if "outside_range" not in p["reasons"]]
    assert in_range
    assert [p["value"] for p in in_range] == [pytest.approx(results[p["time"]], rel=0.1) for p in in_range]
