"""Han and Wang's comparison of samplers and feature extractions on SECOM, with resampling inside each fold.

As in the paper, tags that are constant or 80 % missing go, and sampling comes before extraction. It names no final
classifier and no sizes. Our readings: principal components to 90 % of the variance, on which FDA and MFA then work,
and five nearest neighbours.
"""

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.scenario import print_table, scenarios_folder
from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.fault.naming.extractions import fda, mfa, pca
from plantwatch.models.fault.naming.samplers import none, smote, wsmote

SAMPLERS = {"none": none, "SMOTE": smote, "WSMOTE": wsmote}
EXTRACTIONS = {"PCA": None, "FDA": fda, "MFA": mfa}


def run() -> bool:
    folder = scenarios_folder() / "fault-secom"
    labels = pd.read_csv(folder / "faults.csv").drop_duplicates("time").set_index("time").fault
    frame = pd.read_csv(folder / "process.csv", index_col="time")
    failed = labels[frame.index].ne("normal").to_numpy(int)
    said = {(sampler, extraction): np.empty(len(failed), int) for sampler in SAMPLERS for extraction in EXTRACTIONS}
    for train, test in StratifiedKFold(10, shuffle=True, random_state=0).split(frame, failed):
        seen = frame.iloc[train]
        kept = seen.columns[(seen.isna().mean() < 0.8) & (seen.nunique() > 1)]
        scaled = ((frame[kept] - seen[kept].mean()) / seen[kept].std()).fillna(0).to_numpy()
        for sampler, module in SAMPLERS.items():
            rows, classes, _ = module.enlarge(scaled[train], failed[train])
            components = pca.axes(rows, classes, share=0.9)
            for extraction, method in EXTRACTIONS.items():
                axes = components @ method.axes(rows @ components, classes) if method else components
                said[sampler, extraction][test] = (
                    KNeighborsClassifier(5).fit(rows @ axes, classes).predict(scaled[test] @ axes)
                )
    table = [(*recipe, *(f"{figure:.3f}" for figure in _figures(failed, guesses))) for recipe, guesses in said.items()]
    header = ("Sampler", "Features", "TPR", "TNR", "FPR", "FNR", "Accuracy", "G-mean")
    print_table(f"SECOM in ten folds: {failed.sum()} faulty units of {len(failed)}", header, table)
    return True  # a measurement, with no target


def _figures(failed: Ints, said: Ints) -> Floats:
    found, passed = said[failed == 1].mean(), 1 - said[failed == 0].mean()
    return np.array([found, passed, 1 - passed, 1 - found, (said == failed).mean(), np.sqrt(found * passed)])
