import json

import pandas as pd
import pytest
import vl_convert
from typer.testing import CliRunner

import tvnets
from tvnets import simulate
from tvnets.cli import app

NAMES = ["<script>x</script>", "b", "c", "d"]
FRAMES = [
    [pd.DataFrame(rows, columns=NAMES) for rows in simulate.group(4, 100, subjects=8, random_state=seed).recordings]
    for seed in (0, 1)
]


def drawn(chart):
    return vl_convert.vegalite_to_svg(chart.to_dict())


def test_the_spread_chart_has_a_dot_for_each_subject_and_edge():
    found = tvnets.group(FRAMES[0])
    assert drawn(found.plot(max_edges=3)).count('aria-roledescription="circle"') == 3 * 8


def test_the_nodes_take_their_groups_colours():
    groups = dict(zip(NAMES, ["left", "right"] * 2, strict=True))
    for found in (tvnets.group(FRAMES[0]), tvnets.compare(*FRAMES)):
        assert ">right<" in drawn(found.plot(view="graph", groups=groups))


def test_the_third_panel_has_the_differences():
    found = tvnets.compare(*FRAMES)
    changes, shown = found.changes("granger"), found.plot().concat[2].data.values
    assert len(changes) > 2
    assert [edge["weight"] for edge in shown] == pytest.approx(list(changes["after"] - changes["before"]), rel=0.01)


@pytest.mark.parametrize("verb", ["group", "compare"])
def test_the_command_reads_folders_and_writes_its_tables_and_report(verb, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, frames in zip("ab", FRAMES, strict=True):
        (tmp_path / folder).mkdir()
        for k, frame in enumerate(frames):
            frame.to_csv(tmp_path / folder / f"{k}.csv", index=False)
    sides, table = (["a"], "subjects") if verb == "group" else (["a", "b"], "changes")
    printed = json.loads(CliRunner().invoke(app, [verb, *sides, "-o", "out", "--json"], catch_exceptions=False).stdout)
    assert len(pd.read_csv(tmp_path / "out" / f"{table}.csv")) == len(printed[table]) > 0
    assert tvnets.load(tmp_path / "out" / "result.npz").findings() == printed["findings"]
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "&lt;script&gt;x" in page and "<script>x" not in page
