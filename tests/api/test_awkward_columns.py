"""Every verb, on mixtures of the columns that real tables have, gives finite results or a DataError."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.signal import butter, lfilter, sosfiltfilt

import tvnets


def noise(rng, rows, root=0.5):
    return lfilter([1], [1, -root], rng.standard_normal(rows))


def spaced(rng, rows):
    every = rng.choice([2, 3, 5, 24])
    return pd.Series(noise(rng, rows, rng.choice([0.5, 1]))).where(np.arange(rows) % every == 0)


def with_stretch(rng, rows, value):
    column, start = 20 + noise(rng, rows), rng.integers(rows)
    column[start : start + rng.choice([1, 5, rows // 3, rows])] = value
    return column


COLUMNS = {
    "noise": noise,
    "heavy": lambda rng, rows: rng.standard_t(1.5, rows),
    "price": lambda rng, rows: 100 * np.exp(0.02 * noise(rng, rows, 1)),
    "near the first": lambda rng, rows: np.cumsum(np.random.default_rng(rows).standard_normal(rows)) + noise(rng, rows),
    "rate": lambda rng, rows: (noise(rng, rows, 1) ** 2 / rows).round(2),
    "held": lambda rng, rows: spaced(rng, rows).ffill(),
    "slower": spaced,
    "interpolated": lambda rng, rows: spaced(rng, rows).interpolate(),
    "events": lambda rng, rows: 1.0 * (rng.random(rows) < rng.choice([0.003, 0.05])),
    "mostly zeros": lambda rng, rows: (rng.random(rows) < 0.05) * rng.lognormal(1, 1, rows),
    "switch": lambda rng, rows: np.cumsum(rng.random(rows) < 0.02) % 2 + rng.choice([0, 0.02]) * noise(rng, rows),
    "zero at night": lambda rng, rows: np.sin(np.arange(rows) * np.pi / 12).clip(min=0) * (5 + noise(rng, rows)),
    "cycle": lambda rng, rows: np.sin(np.arange(rows) * np.pi / 12) + rng.choice([0, 0.3]) * noise(rng, rows),
    "filtered": lambda rng, rows: sosfiltfilt(butter(2, 0.1, output="sos"), noise(rng, rows)),
    "rating": lambda rng, rows: noise(rng, rows).round().clip(-2, 2),
    "meter": lambda rng, rows: np.cumsum(rng.poisson(0.3, rows)) + 1e6,
    "dropout": lambda rng, rows: with_stretch(rng, rows, 0),
    "absent": lambda rng, rows: with_stretch(rng, rows, np.nan),
    "holes": lambda rng, rows: np.where(rng.random(rows) < 0.4, np.nan, noise(rng, rows)),
    "constant": lambda rng, rows: np.full(rows, 3.0),
}
LAYOUTS = {
    "plain": lambda rng, frame: frame,
    "absent rows": lambda rng, frame: frame[rng.random(len(frame)) > 0.3],
    "diary": lambda rng, frame: frame[frame.index.hour < 8],
    "pasted": lambda rng, frame: pd.concat([frame, frame]),
    "zero rows": lambda rng, frame: frame.mul(rng.random(len(frame)) > 0.01, axis=0),
    "recordings": lambda rng, frame: [
        frame.iloc[k : k + len(frame) // 3] for k in range(0, len(frame) - 2, len(frame) // 3)
    ],
    "trials": lambda rng, frame: frame.to_numpy()[: len(frame) // 4 * 4].reshape(4, -1, frame.shape[1]),
}
VERBS = {
    "fit": lambda data: [tvnets.fit(data)],
    "ols": lambda data: [tvnets.fit(data, method="ols")],
    "segment": lambda data: tvnets.segment(data).networks,
    "smooth": lambda data: [tvnets.smooth(data).networks[k] for k in (0, -1)],
    "window": lambda data: [tvnets.smooth(data, window=60, every=20).networks[-1]],
    "track": lambda data: [tvnets.track(data).networks[-1]],
    "states": lambda data: of_states(tvnets.states(data), data),
    "two states": lambda data: of_states(tvnets.states(data, n_states=2), data),
    "group": lambda data: of_group(tvnets.group(subjects(data))),
    "two groups": lambda data: of_comparison(tvnets.compare(subjects(data)[:3], subjects(data)[3:])),
    "two records": lambda data: of_comparison(tvnets.compare(*subjects(data)[:2])),
}


def subjects(data):
    data = [data] if isinstance(data, pd.DataFrame) else data
    count = -(-6 // len(data))
    return [part[len(part) * k // count : len(part) * (k + 1) // count] for part in data for k in range(count)]


def of_states(found, data):
    assert found.summary() and np.allclose(
        [found.probabilities.sum(axis=1).mean(), found.classify(data).sum(axis=1).mean()], 1
    )
    return found.states


def of_group(found):
    assert found.summary()
    return [found.common, *found.subjects.values()]


def of_comparison(found):
    assert found.summary() and found.tests["p_value"].between(0, 1).all() and 0 < found.p_value <= 1
    return found.networks


def mixture(seed):
    rng = np.random.default_rng([1050, seed])
    rows, kinds = rng.choice([30, 120, 400, 900]), rng.choice(list(COLUMNS), rng.integers(1, 5))
    kinds, layout = rng.choice(kinds, rng.integers(2, 7)), rng.choice(list(LAYOUTS))
    columns = {f"{kind} {k}": np.asarray(COLUMNS[kind](rng, rows)) for k, kind in enumerate(kinds)}
    return LAYOUTS[layout](rng, pd.DataFrame(columns, pd.date_range("2024", periods=rows, freq="h")))


def check(verb, data):
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        try:
            if verb == "stability":
                assert tvnets.stability(data, draws=3)["frequency"].between(0, 1).all()
                return
            for network in VERBS[verb](data):
                for values in (network.coef, network.contemporaneous, network.edges()["weight"]):
                    assert np.isfinite(np.asarray(values, float)).all()
                assert network.summary()
            forecast = network.forecast(2).set_index("series").loc[network.context.kept_names]
            assert not np.isinf(forecast[["mean", "low", "high"]].to_numpy()).any()
        except tvnets.DataError:
            pass


@pytest.mark.parametrize("seed", [*range(15), 39, 188, 378])
def test_every_verb_gives_finite_results_or_a_data_error(seed):
    for verb in (*VERBS, "stability"):
        check(verb, mixture(seed))
