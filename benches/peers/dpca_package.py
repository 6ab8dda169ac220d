"""Times the authors' Python package (`pip install dpca`) on monkey-it.npz, and prints the milliseconds as JSON."""

import contextlib
import importlib.metadata
import io
import json
import sys
import time
from collections.abc import Callable

import numpy as np
from dPCA.dPCA import dPCA

SPLIT_COUNT = 10
LAMBDAS = 1e-7 * 1.5 ** np.arange(26)

trials = np.ascontiguousarray(np.moveaxis(np.load(sys.argv[1])["counts"], -1, 0), dtype=float)
means = np.nanmean(trials, axis=0)
means -= means.mean(axis=(1, 2, 3), keepdims=True)


def create_model() -> dPCA:
    groups = {"ot": ["o", "ot"], "pt": ["p", "pt"], "opt": ["op", "opt"]}
    model = dPCA(labels="opt", join=groups, n_components=3, regularizer=1e-5)
    model.protect, model.n_trials = ["t"], 1
    return model


def run_significance_test() -> None:
    create_model().significance_analysis(means, trials, n_shuffles=1, n_splits=SPLIT_COUNT, axis=True)


def run_lambda_search() -> None:
    create_model().crossval_score(LAMBDAS, means, trials)


def measure_milliseconds(function: Callable[[], None]) -> float:
    """Returns the shorter duration of two calls of `function`, because the first may include JIT compilation."""
    durations = []
    for _ in range(2):
        start_time = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()):
            function()
        durations.append(1000 * (time.perf_counter() - start_time))
    return min(durations)


version = importlib.metadata.version("dpca")
results = {"caption": f"Python's dpca {version} fits three components per group, and has no noise covariance."}
# The significance test runs SPLIT_COUNT splits on the real labels, and as many on its one shuffle.
for key, function, unit_count in [
    ("splitMs", run_significance_test, 2 * SPLIT_COUNT),
    ("repeatMs", run_lambda_search, 1),
]:
    try:
        results[key] = measure_milliseconds(function) / unit_count
    except Exception as error:
        results["caption"] += f" {function.__name__} failed: `{type(error).__name__}: {str(error).splitlines()[0]}`."
print(json.dumps(results))
