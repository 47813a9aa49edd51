"""The keys under which a tracker is saved. Keep docs/format.md and `migration` in step with them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tvnets.changepoint.bins import Binned
from tvnets.changepoint.drift import DriftModels
from tvnets.changepoint.edge_family import EdgeFamily
from tvnets.changepoint.evidence import ChangeModel
from tvnets.changepoint.mixtures import Sparsity
from tvnets.changepoint.monitor import Monitor
from tvnets.changepoint.scores import FilterState, Scorer
from tvnets.changepoint.series_family import SeriesFamily
from tvnets.changepoint.steadying import Steadier
from tvnets.core.arrays import Floats
from tvnets.core.known_edges import KnownEdges
from tvnets.core.layout import Layout
from tvnets.core.model import EdgeTests, Estimate
from tvnets.core.moments import Moments
from tvnets.fitting.band_edges import BandEdges
from tvnets.io.dates import DateFormat
from tvnets.io.numbers import NumberFormat
from tvnets.io.schema import Schema
from tvnets.io.time_format import TimeColumn, TimeFormat
from tvnets.preprocessing.slower import SlowerSeries
from tvnets.results.codec import Custom, Each, Fields, OneOf, Record, Values
from tvnets.results.saving import BREAK, CHANGES, GARCH, INPUT_RECIPE, INPUTS, MODEL, OUTLIERS, PREWHITENING, RECIPE
from tvnets.solvers.obcd import OBCDState
from tvnets.solvers.rrls import RRLSState
from tvnets.tracking.alarms import Alarm, Alarms
from tvnets.tracking.arrivals import Timeline
from tvnets.tracking.buffer import RowBuffer
from tvnets.tracking.cleaning import Cleaner
from tvnets.tracking.decayed_fit import DecayedFit
from tvnets.tracking.ensemble import ForgettingEnsemble
from tvnets.tracking.fitted import FittedState
from tvnets.tracking.innovations import Innovations, stack_of
from tvnets.tracking.inputs import InputHistory
from tvnets.tracking.intake import Intake
from tvnets.tracking.model_stack import ModelStack
from tvnets.tracking.online import Online
from tvnets.tracking.outlier_log import OutlierLog
from tvnets.tracking.screen import Screen
from tvnets.tracking.series_state import SERIES
from tvnets.tracking.settings import BUFFER, Settings
from tvnets.tracking.state import Proposal, TrackerState
from tvnets.tracking.stream import DatedAlarm, Stream
from tvnets.tracking.volatility import Volatility
from tvnets.tracking.watching.changes import Told
from tvnets.tracking.watching.distances import Filters, Fit, Mode, Tails
from tvnets.tracking.watching.incidents import Incidents
from tvnets.tracking.watching.reference import Reference
from tvnets.tracking.watching.reference_inputs import ReferenceInputs
from tvnets.tracking.watching.row_tests import TESTED_SERIES, RowTests
from tvnets.tracking.watching.sensors import RUNS, Sensors
from tvnets.tracking.watching.spreads import SPREADS
from tvnets.tracking.watching.wandering import Wandering
from tvnets.tracking.watching.watch import Watch


def _buffer(held: Floats, keep: int, stop: int) -> RowBuffer:
    return RowBuffer(held, keep, stop - len(held), stop)


def _moments(lags: int, mean: Floats, **sums: Any) -> Moments:
    """A tracker's moments have neither longer own lags nor inputs, so the lags say all of their layout."""
    return Moments(Layout(len(mean) // (lags + 1), lags), mean, **sums)


ROWS = Record(_buffer, "keep stop", rows="held")
KNOWN = Record(KnownEdges, "forbidden required")
MOMENTS = Record(_moments, "lags mean scatter weight count count_squares missing sandwich", known=KNOWN)
ESTIMATE = Record(
    Estimate,
    "settings",
    model=MODEL,
    tests=("evidence", Record(EdgeTests, "rows granger weight_error contemporaneous strength")),
)

# Reading


def _dump_frame(frame: pd.DataFrame | None) -> dict[str, Any] | None:
    if frame is None:
        return None
    return {"index": frame.index, "names": frame.columns, "columns": [pd.Index(cells) for _, cells in frame.items()]}


def _load_frame(content: Mapping[str, Any] | None) -> pd.DataFrame | None:
    if content is None:
        return None
    return pd.DataFrame(dict(enumerate(content["columns"])), content["index"]).set_axis(content["names"], axis=1)


TIME_COLUMN = Record(
    TimeColumn, "name encoding decimal unit part", dates=Record(DateFormat, "style pattern dayfirst short_years")
)
SCHEMA = Record(
    Schema,
    "columns values recording series codes notes",
    time=Record(TimeFormat, columns=Each(TIME_COLUMN)),
    numbers=Record(NumberFormat, "decimal missing units"),
)
INTAKE = Record(Intake, "recording starts", schema=SCHEMA, head=Custom(_dump_frame, _load_frame))

# Cleaning

_LAYOUT = Record(Layout, "n_series lags n_inputs input_lags")
INPUT_HISTORY = Record(
    InputHistory,
    "half_life since settled",
    columns=ROWS,
    older=Record(Moments, "mean scatter weight count count_squares", layout=_LAYOUT),
)
CLEANER = Record(
    Cleaner,
    "valid_lags shock resting serial",
    cells=ROWS,
    rows=ROWS,
    series=Fields(SERIES),
    rows_lost="lost",
    known=KNOWN,
    inputs=("exogenous", INPUT_HISTORY),
)
OUTLIER_LOG = Record(OutlierLog, "times stop", records=OUTLIERS)

# Alarms

BINS = Values(Record(Binned, "means weights drift_scales"))
_FAMILY = {
    "sparsity": Record(Sparsity, "rates hubs hub_rate"),
    "models": Record(DriftModels, "timescales variances log_prior"),
}
FAMILY = OneOf(
    edges=Record(EdgeFamily, "effects weight noise inflation_df vanishing", **_FAMILY),
    series=Record(SeriesFamily, "effect information is_scale least_noise weight", **_FAMILY),
)
MONITOR = Record(
    Monitor,
    "history boundaries",
    scorer=Record(Scorer, "mean error_size swing_size whiten_errors predict_errors whiten_past", model=MODEL),
    steadier=("steady", Record(Steadier, "level_mixing level_noise coupling_mean")),
    change_model=("model", Record(ChangeModel, "n_series spell", families=Values(FAMILY))),
    filters=Record(FilterState, "error_variance past_variance shock_mean level"),
    bins=BINS,
)
SCREEN = Record(Screen, "blocks baseline recent variances")
ALARMS = Each(Record(DatedAlarm, "times", alarm=Record(Alarm, found=BREAK, changes=CHANGES)))

SENSORS = Record(Sensors, runs=Fields(RUNS))
MODE = Record(
    Mode,
    "mean unit divisors limits calm",
    fit=Record(Fit, "centre whiten_errors whiten_levels", model=MODEL),
    wandering=Record(Wandering, "step own_gain common_gain loudest bound"),
    tails=Record(Tails, "knee power at_knee"),
)
REFERENCE = Record(
    Reference,
    "names forms digest",
    inputs=Record(ReferenceInputs, "names weights", recipe=INPUT_RECIPE),
    modes=Each(MODE),
    sensors=SENSORS,
)
WATCH = Record(
    Watch,
    "raised_at",
    scored=ROWS,
    sensors=SENSORS,
    told=Record(Told, "level scale began"),
    tests=Record(RowTests, "limit gross_rows rows", series=Fields(TESTED_SERIES), spreads=Fields(SPREADS)),
    incidents=Record(
        Incidents,
        "named farthest involved calm_at within_at raised_by faulty_at abnormal_at",
        filters=Each(Record(Filters, "past volatility waiting means errors earlier"), list),
    ),
)

# Estimation

SOLVER = OneOf(
    obcd=Record(
        OBCDState, "alpha forgetting recent history updates sweeps gram blocks groups active", slopes="gradients"
    ),
    rrls=Record(RRLSState, "alpha forgetting recent history updates inverse energy weights"),
)
MEMBER = Record(
    DecayedFit,
    "half_life start stop age_sums",
    moments=MOMENTS,
    age_weighted=MOMENTS,
    volatility=Record(Volatility, "units sums products powers"),
    estimate=ESTIMATE,
    before=ESTIMATE,
    online=Record(Online, "scales", solver=("state", SOLVER)),
)


def _ensemble(members: list[DecayedFit], choice: Any, **fields: Any) -> ForgettingEnsemble:
    models = ModelStack.of([member.estimate.model.whole for member in members if member.estimate])
    return ForgettingEnsemble(members=members, choice=choice, models=models, model=models.mixed(choice), **fields)


def _innovations(fits: list[Estimate], **fields: Any) -> Innovations:
    return Innovations(fits=fits, models=stack_of(fits), **fields)


ENSEMBLE = Record(
    _ensemble,
    "method fdr factors n_half_lives regret barred choice stop",
    members=Each(MEMBER, list),
    innovations=Record(
        _innovations, "half_lives products missing counts squares totals regret waiting", fits=Each(ESTIMATE, list)
    ),
)

# The whole

SETTINGS = Record(
    Settings,
    "lags half_life method max_lags transform fdr factors refit false_alarm_every warm_up codes inputs forbid require",
)
BAND_EDGES = Record(BandEdges, "granger contemporaneous")
STATE = Record(
    TrackerState,
    "names half_life longest_step usual_step reselect_at age_from regime_start repeating breaks repairs",
    raw=ROWS,
    steps=ROWS,
    inputs=ROWS,
    slower=Record(SlowerSeries, "series tolerance reach stale"),
    proposal=Record(Proposal, "forms lags factors long_past"),
    watch=WATCH,
    fitted=Record(
        FittedState,
        "sparse_only",
        recipe=RECIPE,
        cleaner=CLEANER,
        ensemble=ENSEMBLE,
        alarms=Record(Alarms, "since renew_at look_at", monitor=MONITOR, screen=SCREEN),
        prewhitening=PREWHITENING,
        band_edges=BAND_EDGES,
        slow_edges=BAND_EDGES,
        garch=GARCH,
    ),
)


def dump_stream(stream: Stream) -> dict[str, Any]:
    recent = np.arange(max(stream.n_rows - BUFFER, 0), stream.n_rows)
    return {
        "settings": SETTINGS.dump(stream.settings),
        "reference": REFERENCE.dump(stream.reference),
        "times": stream.timeline.at(recent) if stream.timeline.timed else None,
        "alarms": ALARMS.dump(stream.alarms),
        "outliers": OUTLIER_LOG.dump(stream.settled_outliers),
        "intake": INTAKE.dump(stream.intake),
        "columns": stream.columns,
        "input_names": stream.state.settings.inputs if stream.state else (),
        "planned": INPUTS.dump(stream.planned),
        "state": STATE.dump(stream.state),
    }


def load_stream(content: Mapping[str, Any]) -> Stream:
    stream = Stream(
        SETTINGS.load(content["settings"]), REFERENCE.load(content["reference"]), intake=INTAKE.load(content["intake"])
    )
    stream.columns, stream.planned = content["columns"], INPUTS.load(content["planned"])
    settings = replace(stream.settings, inputs=content["input_names"])
    stream.state = STATE.load(content["state"], settings=settings, reference=stream.reference)
    if stream.state:
        stream.state.watching()  # format 1 had none
    stream.timeline = Timeline.resumed(content["times"], stream.n_rows)
    stream.alarms.extend(ALARMS.load(content["alarms"]))
    stream.settled_outliers = OUTLIER_LOG.load(content["outliers"])
    return stream
