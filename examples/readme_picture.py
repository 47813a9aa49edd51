"""Draw the README's picture: the euro rates' breaks, and networks before, under and after the Swiss franc's floor."""

from pathlib import Path

import tvnets

ROOT = Path(__file__).parent.parent

history = tvnets.segment(ROOT / "examples/euro_rates.csv")
breaks = history.plot().properties(width=1280, height=330)
dates = {
    "2008, before the franc's floor": "2008-06-02",
    "2014, under the floor": "2014-06-02",
    "2016, after it ended on 2015-01-15": "2016-06-01",
}
graphs = history.plot("contemporaneous", at=dates)

(ROOT / "docs/images").mkdir(parents=True, exist_ok=True)
(breaks & graphs).properties(padding=20).configure_title(frame="group").save(ROOT / "docs/images/euro_rates.png")
