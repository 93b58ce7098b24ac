"""Run where `plantwatch simulate` and `plantwatch replay` have left the folders `plant` and `out`."""

import pandas as pd

import plantwatch

frames = {name: pd.read_csv(f"plant/{name}.csv") for name in ("dcs", "lab")}
result = plantwatch.replay("plant/plantwatch.toml", frames)
expected = pd.read_json("out/predictions.jsonl", lines=True, precise_float=True)
for column in "monitor", "status", "value":
    pd.testing.assert_series_equal(result.predictions[column], expected[column], rtol=1e-9)
assert result.report("report.html").stat().st_size
