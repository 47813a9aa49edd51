"""The keys under which a result's parts are saved. Keep docs/format.md and `migration` in step with them."""

from tvnets.core.events import Break, Change
from tvnets.core.model import Model
from tvnets.data.inputs import Inputs
from tvnets.fitting.prewhitening import Prewhitening
from tvnets.noise.garch import Garch
from tvnets.noise.outlier_records import RECORD, OutlierList
from tvnets.preprocessing.baseline import Baseline, DeterministicTerms
from tvnets.preprocessing.course import Course
from tvnets.preprocessing.input_forms import InputRecipe
from tvnets.preprocessing.recipe import DroppedSeries, Recipe
from tvnets.results.codec import Columns, Each, Fields, Record
from tvnets.results.context import Context
from tvnets.results.score_tables import RowScores

MODEL = Record(Model, "coef intercept precision", with_factors=Record(Model, "coef intercept precision"))
GARCH = Record(Garch, "rate persistence df")
PREWHITENING = Record(Prewhitening, "series mean slopes variances floor")
INPUTS = Record(Inputs, "names values")
INPUT_RECIPE = Record(InputRecipe, "forms mean level")
RECIPE = Record(
    Recipe,
    "forms kept blanked",
    inputs=INPUT_RECIPE,
    aside=Each(Record(DroppedSeries, "series reason offset sources weights noise raw")),
    baseline=Record(
        Baseline,
        "starts levels evoked means profile",
        curves=Record(DeterministicTerms, "origin step span frequencies weights"),
        course=Record(Course, "knots weights loadings"),
    ),
)
OUTLIERS = Fields(RECORD)
CONTEXT = Record(
    Context,
    "names kept times first_row tail preview preview_rows recordings recording_starts n_trials notes call "
    "tested_rows drifting span fitted_evenly sparse_only",
    recipe=RECIPE,
    inputs=INPUTS,
    outliers=Record(OutlierList, "times", records=OUTLIERS),
)
BREAK = Record(Break, "row earliest latest kinds p_value raised series size")
SCORES = Record(RowScores, "scores shares")
BREAKS = Columns(BREAK)
CHANGES = Columns(Record(Change, "row kind source target before after p_value"))
