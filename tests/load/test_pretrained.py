"""The pretrained expert, with a tiny untrained Chronos-2 in a local folder."""

import numpy as np
import pytest

from plantwatch.connectors.records import MINUTE
from plantwatch.daemon.monitors.forecast import pretrained
from plantwatch.models.load.forecaster import Guest
from tests.load.meters import forecast, marked, misses, records, site_load, tables
from tests.support.driving import fit_here, start

chronos = pytest.importorskip("chronos", reason="needs the pretrained extra")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    from chronos.chronos2 import Chronos2CoreConfig, Chronos2Model

    patches = {"input_patch_size": 16, "input_patch_stride": 16, "output_patch_size": 16, "max_output_patches": 64}
    forecasting = {
        "context_length": 1024,
        "quantiles": [n / 10 for n in range(1, 10)],
        "use_reg_token": True,
        **patches,
    }
    config = Chronos2CoreConfig(d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2, chronos_config=forecasting)
    path = tmp_path_factory.mktemp("chronos")
    Chronos2Model(config).save_pretrained(path)
    return str(path)


def test_it_runs_hourly_in_a_job_that_makes_no_version(folder):
    jobs = []
    driven = start(tables(model="auto", pretrained=folder), lambda job: jobs.append(job) or fit_here(job))
    driven.feed(grid=records(site_load(1.5, 30 * MINUTE), 30 * MINUTE))
    assert driven.monitor.state.schedule.guest_error is None
    assert 3 <= len(jobs) <= 12  # every four hours once it has lost its weight
    assert not driven.monitor.memory.versions.history
    assert driven.monitor.details()["horizons"][0]["experts"]["pretrained"]["mae"] > 0


def test_a_fine_grid_gets_a_path_for_every_slot(folder):
    path = pretrained.forecast_path(folder, site_load(2, MINUTE)[7:], 1440, 100)
    assert len(path) == 101
    assert np.isfinite(path).all()


def test_a_path_that_is_right_earns_the_weight(folder):
    load = site_load(2, noise=10)
    driven = start(tables(model="auto", pretrained=folder, horizons="3h"), fitter=None).feed(grid=records(load)[:2])
    driven.monitor.state.forecaster.guest = Guest(0, load[1:])
    driven.feed(grid=records(load)[2:])
    assert driven.monitor.details()["horizons"][0]["experts"]["pretrained"]["weight"] > 0.9
    assert misses(driven, load, 3)[-12:].max() < 1


def test_a_damaged_folder_is_reported_and_the_others_carry_on(tmp_path):
    (tmp_path / "config.json").write_text("{")
    driven = forecast(site_load(1.5), model="auto", pretrained=str(tmp_path))
    assert marked(driven, "no_pretrained") == list(range(25, 36))
    assert driven.predictions[-1]["value"] > 0
    assert any("did not run" in advice for advice in driven.monitor.verdict().advice)
