"""The page about a group or a comparison: its findings, pictures and tables."""

from html import escape

import pandas as pd

from tvnets.results.comparison import Comparison
from tvnets.results.group import Group

KINDS = ("granger", "contemporaneous")
MOST_ROWS = 500


def study_sections(result: Group | Comparison) -> str:
    import vl_convert

    views = ("graph", "spread") if isinstance(result, Group) else ("graph",)
    kinds = KINDS[not result.lags :]
    charts = [result.plot(kind, view).to_dict(validate=False) for kind in kinds for view in views]
    pictures = "".join(f'<div style="overflow-x: auto">{vl_convert.vegalite_to_svg(chart)}</div>' for chart in charts)
    if isinstance(result, Group):
        tables = {f"Common {kind.replace('granger', 'Granger')} edges": result.edges(kind) for kind in kinds}
        tables |= {"Edges between subjects": result.between.edges("contemporaneous")} if result.between else {}
    else:
        tables = {"Tests": result.tests, "Edges that differ": result.changes()}
    return f"<h2>The networks</h2>{pictures}" + "".join(_table(*named) for named in tables.items())


def _table(heading: str, table: pd.DataFrame) -> str:
    rows = table.head(MOST_ROWS).to_html(index=False, border=0, float_format="{:.3g}".format)
    rest = f'<p class="hint">The first {MOST_ROWS} of {len(table):,}.</p>' if len(table) > MOST_ROWS else ""
    return f'<h2>{escape(heading)}</h2><div class="scroll">{rows if len(table) else "None."}</div>{rest}'
