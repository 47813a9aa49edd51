import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tvnets
from tvnets import simulate
from tvnets.core.events import Break, Change
from tvnets.core.model import EdgeTests, Estimate, Model
from tvnets.noise.outlier_records import JUMP, RECORD, OutlierList
from tvnets.results.context import Context


def ring(n):
    coef = 0.4 * np.roll(np.eye(n), 1, axis=0)
    return Estimate(
        Model(coef[None], np.zeros(n), np.eye(n)), EdgeTests(500.0, 200 * coef, coef / 9, np.zeros((n, n)), coef)
    )


def test_a_break_is_told_with_its_date_kind_evidence_and_edges():
    times = pd.date_range("2020-01-01", periods=60)
    context = Context(("oil", "gas", "coal"), np.arange(3), times, notes=("Differenced oil.",))
    found, change = Break(31, 30, 33, ("granger",), 0.002), Change(31, "granger", 0, 1, 0.0, 0.4, 1e-5)
    series = tvnets.NetworkSeries([ring(3)] * 2, [0, 31], context, [found], [change])
    headline, sentence, *_ = series.findings()
    assert "1 break" in headline
    for words in ("2020-02-01", "2020-01-31 and 2020-02-03", "who predicts whom", "p = 0.002", "oil → gas appeared"):
        assert words in sentence
    assert series.summary().index("1 break") < series.summary().index("Differenced oil.")


def test_a_long_run_edge_and_an_alarm_are_called_so():
    found, change = Break(31, 31, 31, ("scale",), 0.002, raised=40), Change(31, "long_run", 0, 1, 0.1, 0.4, 1e-5)
    series = tvnets.NetworkSeries([ring(3)] * 2, [0, 60], Context.plain("abc"), [found], [change])
    assert "The alarm was raised at row 40. A test shows a change in 1 long-run edge: a ↔ b" in series.findings()[1]


def test_smooth_tells_which_edges_moved_and_when(awkward_data):
    data = awkward_data.set_axis(list("abcdef"), axis=1)
    _, counts, *moves = tvnets.smooth(data, lags=1, bandwidth=200, every=100).findings()[:4]
    assert counts.startswith("2 Granger edges moved")
    rose, fell = sorted(moves)
    assert re.fullmatch(r"a → b went from 0\.[789]\d? at 202[01].* to 0 at 202(1-0[89]|1-1|2).*", rose)
    assert re.fullmatch(r"c → a went from 0 at 2020.* to -0\.[789]\d? at 202[23].*", fell)
    assert tvnets.smooth(data[:600], lags=1, bandwidth=200, every=100).findings()[1].startswith("No edge moved")


def test_a_summary_stays_short_and_printable():
    names = [f"\x1b[2J{'long' * 100}\n{k}" for k in range(450)]
    breaks = [Break(row, row, row, ("scale",), np.nan, series=tuple(range(450))) for row in range(1, 1000)]
    changes = [Change(1, "granger", k, k + 1, 0.4, 0.0, 0.0) for k in range(449)]
    text = tvnets.NetworkSeries([ring(450)] * 1000, range(1000), Context.plain(names), breaks, changes).summary()
    assert "999 breaks" in text
    assert "447 more" in " ".join(text.split())
    assert len(text.splitlines()) < 50
    assert text.replace("\n", "").isprintable()


def test_a_dense_fit_of_noise_claims_no_edges():
    data = simulate.stationary(6, 400, 1, parents=0, random_state=1000).data
    text = " ".join(tvnets.fit(data, method="ols", lags=1).findings())
    assert "0 of 30" in text
    assert "→" not in text


def test_labels_that_restart_with_each_recording_give_way_to_rows():
    starts = np.array([0, 20])
    context = Context(("a", "b"), np.arange(2), pd.Index([*range(20)] * 2), recordings=(0, 1), recording_starts=starts)
    series = tvnets.NetworkSeries([ring(2)] * 2, [0, 20], context, [Break(20, 18, 23, ("scale",), 0.001)])
    assert series.findings()[1].startswith("At row 20 (recording 1): ")
    assert "between row 18 and row 23" in series.findings()[1]


def findings_of(breaks=(), **known):
    context = replace(Context(("a", "b", "c"), np.array([1, 2]), pd.RangeIndex(100)), **known)
    rows = [0, *(found.row for found in breaks)]
    return tvnets.NetworkSeries([ring(2)] * len(rows), rows, context, breaks).findings()


@pytest.mark.parametrize(
    ("sizes", "word", "rows"),
    [([3, 9, 1, 8, 2, 7, 4], "largest", [20, 40, 60, 70, 10]), ([np.nan] * 7, "surest", [70, 60, 50, 40, 30])],
)
def test_the_few_largest_breaks_lead_or_else_the_surest(sizes, word, rows):
    breaks = [Break(10 * k, 10 * k, 10 * k, ("scale",), 0.1**k, size=size) for k, size in enumerate(sizes, 1)]
    headline, *rest = findings_of(breaks)
    assert word in headline
    assert [sentence.split(":")[0] for sentence in rest[:5]] == [f"At row {row}" for row in rows]
    assert ("of size 9 in" in rest[0]) == (word == "largest")
    assert "the series as a whole" in rest[0]
    assert "has 2 more" in rest[5]


def test_a_jump_is_told_once_and_only_with_a_break_of_its_series():
    jumps = OutlierList(np.array([(50, 2, 1.5, 30, JUMP), (51, 1, 2.5, 40, JUMP)], RECORD))
    _, told, others, *_ = findings_of([Break(50, 48, 52, ("scale",), 0.001, series=(1,), size=2)], outliers=jumps)
    assert "began with a jump in c to 1.5" in told
    assert others == "Another sudden move: at row 51, a jump in b to 2.5 (40 standard deviations)."


def test_a_small_break_is_told_if_the_largest_jump_began_it():
    breaks = [Break(row, row, row, ("scale",), 0.001, series=(1,), size=100 / row) for row in range(10, 90, 10)]
    sentences = findings_of(breaks, outliers=OutlierList(np.array([(80, 2, 1.5, 30, JUMP)], RECORD)))
    assert sentences[6].startswith("At row 80") and "began with a jump" in sentences[6]
    assert "has 2 more" in sentences[7]


def test_no_break_is_claimed_only_of_tested_rows():
    headline, drift, untested, *_ = findings_of(tested_rows=(7, 94), drifting=("granger",))
    assert headline == "No break was found from row 7 to row 94."
    assert "drift in who predicts whom" in drift and "smooth" in drift
    assert untested.startswith("The first 7 rows and the last 5 could not")
    assert findings_of(tested_rows=())[0].startswith("No break could be sought")


def test_track_says_what_it_did_not_watch():
    data = simulate.stationary(3, 200, 1, random_state=1000).data
    headline, unwatched, *_ = tvnets.track(data).findings()
    assert headline == "No alarm came."
    assert "warm-up was not watched" in unwatched
    assert tvnets.track(data, false_alarm_every=np.inf).findings()[0].startswith("Alarms were off")
