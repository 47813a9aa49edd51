"""Error rates of `group`, `compare` and `fit` on several recordings, and of `compare` at a date."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.signal import butter, sosfiltfilt

import tvnets
from benchmarks.calibration.__main__ import print_tables
from benchmarks.calibration.rates import Rate, percent
from benchmarks.calibration.scenarios import SCENARIOS, Scenario
from tvnets import simulate

N_SERIES, LEVEL = 8, 0.05
Generator = np.random.Generator


def band_passed(rows: np.ndarray, _: Generator) -> np.ndarray:
    return sosfiltfilt(butter(3, [0.04, 0.4], "bandpass", output="sos"), rows, axis=0)[30:-30]


def with_holes(rows: np.ndarray, random: Generator) -> np.ndarray:
    return np.where(random.random(rows.shape) < 0.2, np.nan, rows)


def unanswered(rows: np.ndarray, random: Generator) -> np.ndarray:
    return np.where(random.random((len(rows), 1)) < 0.3, np.nan, rows)


@dataclass(frozen=True)
class Study:
    """Two groups from one population. Pairs of numbers are for the first group and the second."""

    subjects: tuple[int, int] = (15, 15)
    rows: tuple[int, int] = (100, 100)
    spread: tuple[float, float] = (0.08, 0.08)
    gains: tuple[float, float] = (0.0, 0.0)
    """The spread of the log of a subject's gain. That of its further levels is ten times as large."""
    lags: int = 1
    noise: str = "gaussian"
    parents: int = 2
    recorded: Callable[[np.ndarray, Generator], np.ndarray] = lambda rows, _: rows

    def make(self, random: Generator) -> tuple[simulate.Model, list[list[np.ndarray]]]:
        common = simulate.stationary(N_SERIES, 10, self.lags, parents=self.parents, random_state=random).truth
        options = {"common": common, "noise": self.noise, "own_edges": min(self.parents, 1), "random_state": random}
        sides = (
            simulate.group(N_SERIES, rows, subjects=count, spread=spread, **options)
            for count, rows, spread in zip(self.subjects, self.rows, self.spread, strict=True)
        )
        pairs = zip(sides, self.gains, strict=True)
        return common, [[self._record(rows, gain, random) for rows in side.recordings] for side, gain in pairs]

    def _record(self, rows: np.ndarray, gain: float, random: Generator) -> np.ndarray:
        return self.recorded(rows * random.lognormal(0, gain) + random.normal(0, 10 * gain, N_SERIES), random)


STUDIES = {
    "15 subjects, 100 rows": Study(),
    "5 subjects, 300 rows": Study((5, 5), (300, 300)),
    "100 subjects, 25 rows": Study((100, 100), (25, 25)),
    "8 of 40 rows, 24 of 200": Study((8, 24), (40, 200)),
    "8 that vary more, and 24": Study((8, 24), spread=(0.12, 0.04)),
    "8 with wider gains and levels, and 24": Study((8, 24), gains=(0.45, 0.15)),
    "three lags": Study(lags=3, spread=(0.05, 0.05)),
    "heavy tails": Study(noise="heavy"),
    "band-passed, unrelated": Study(rows=(210, 210), parents=0, recorded=band_passed),
    "20% of cells missing": Study(recorded=with_holes),
    "30% of rows missing": Study(recorded=unanswered),
}


def false_share(found: np.ndarray, truth: np.ndarray) -> float:
    found, truth = (np.atleast_3d(each.T).any(axis=2) & ~np.eye(N_SERIES, dtype=bool) for each in (found, truth))
    return float((found & ~truth).sum() / max(found.sum(), 1))


def group_errors(study: Study, runs: int, seed: int) -> dict[str, np.ndarray]:
    """For each run on the first group: the shares of false edges, and of true ones found and covered."""
    lines = []
    for run in range(runs):
        truth, (recordings, _) = study.make(np.random.default_rng([seed, run]))
        common, pooled = tvnets.group(recordings).common, tvnets.fit(recordings)
        edges, real = common.edges(), truth.coef.any(axis=0).sum() - N_SERIES
        weights = truth.coef.sum(axis=0)[edges["target"], edges["source"]]
        covered = ((edges["low"] <= weights) & (weights <= edges["high"]) & (weights != 0)).sum()
        false = [false_share(common.coef, truth.coef), false_share(common.precision, truth.precision)]
        hits = np.count_nonzero(weights)
        lines.append([*false, hits / real if real else np.nan, covered / hits if hits else np.nan])
        lines[-1].append(false_share(pooled.coef, truth.coef))
    names = "False Granger", "False contemporaneous", "Granger found", "Covered", "False Granger in `fit`"
    return dict(zip(names, np.transpose(lines), strict=True))


def comparison_errors(comparisons: list[tvnets.Comparison]) -> dict[str, Rate]:
    """How often each test rejects."""
    tests = np.array([one.tests["p_value"].to_numpy()[-2:] for one in comparisons]) < LEVEL
    return {
        "Any edge": Rate.of(one.p_value < LEVEL for one in comparisons),
        "Scale": Rate.of(tests[:, 0]),
        "Level": Rate.of(tests[:, 1]),
        "A Granger edge listed": Rate.of(len(one.changes("granger")) > 0 for one in comparisons),
        "A contemporaneous one": Rate.of(len(one.changes("contemporaneous")) > 0 for one in comparisons),
    }


def like_groups(study: Study, runs: int, seed: int) -> dict[str, Rate]:
    sides = (study.make(np.random.default_rng([seed, run]))[1] for run in range(runs))
    return comparison_errors([tvnets.compare(*both) for both in sides])


def like_conditions(runs: int, seed: int) -> dict[str, Rate]:
    made = (simulate.group(N_SERIES, 200, subjects=12, random_state=seed * runs + run) for run in range(runs))
    return comparison_errors([tvnets.compare(one.recordings, at=120) for one in made])


def unchanged_records(scenario: Scenario, runs: int, seed: int) -> dict[str, Rate]:
    tables = (record.data for record in scenario.records(runs, seed))
    return comparison_errors([tvnets.compare(data, at=data.shape[-2] // 3, **scenario.options) for data in tables])


def group_table(runs: int, seed: int) -> Iterator[dict[str, object]]:
    """The common network, in percent of its edges, at `fdr=0.05`."""
    for name, study in STUDIES.items():
        found = {key: shares[~np.isnan(shares)] for key, shares in group_errors(study, runs, seed).items()}
        yield {"Study": name} | {
            key: percent(shares.mean(), shares.std() / len(shares) ** 0.5) if len(shares) else None
            for key, shares in found.items()
        }


def comparison_table(runs: int, seed: int) -> Iterator[dict[str, object]]:
    """Percent of comparisons between like groups that reject at 5%."""
    for name, study in STUDIES.items():
        yield {"Study": name} | like_groups(study, runs, seed)
    yield {"Study": "12 subjects, paired"} | like_conditions(runs, seed)


def date_table(runs: int, seed: int) -> Iterator[dict[str, object]]:
    """Percent of comparisons that reject at 5%, a third of the way through a record that does not change."""
    for name, scenario in SCENARIOS.items():
        if not scenario.drift:
            yield {"Scenario": name} | unchanged_records(scenario, runs, seed)


if __name__ == "__main__":
    print_tables("groups", __doc__, 100, group_table, comparison_table, date_table)
