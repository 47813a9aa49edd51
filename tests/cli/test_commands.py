import codecs
import inspect
import io
import json
import os
import subprocess
import sys
import warnings
from pathlib import Path
from unittest.mock import Mock

import numba
import numpy as np
import pandas as pd
import pytest
import typer

import tvnets
from tvnets import cli, simulate
from tvnets.cli import notes
from tvnets.core import progress

COMMANDS = typer.main.get_command(cli.app).commands


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A file with one break, and the output of `fit` and `segment` on it."""
    folder = tmp_path_factory.mktemp("cli")
    values = simulate.jumping(5, 800, breaks=[400], random_state=1003).data
    table = pd.DataFrame(values, pd.date_range("2020-01-01", periods=800, name="day"), ["a", "b", "c", "d", "=1+1"])
    table.to_csv(folder / "data.csv")
    tvnets.fit(table, lags=1).save(folder / "fit.npz")
    tvnets.segment(table, lags=1).save(folder / "result.npz")
    return folder


@pytest.fixture
def run(folder, tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder, and gives its status, stdout and stderr. ~ is the folder of data."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    monkeypatch.setattr(cli, "gc", Mock())  # the command's settings for garbage are meant for a process of its own

    def run(line):
        monkeypatch.setattr(sys, "argv", ["tvnets", *(word.replace("~", str(folder)) for word in line.split())])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return run


def files_in(folder):
    return sorted(path.name for path in folder.iterdir())


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def imports_of(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "tvnets", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout, {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize("arguments", [["--help"], ["segment", "--help"], ["--version"]])
def test_help_loads_no_numerical_library(arguments):
    printed, modules = imports_of(*arguments)
    assert "tvnets" in printed
    assert "typer" in modules
    assert not modules & {"numpy", "pandas", "numba", "scipy"}


@pytest.mark.parametrize("verb", ["fit", "segment", "smooth", "track", "states", "stability"])
def test_the_flags_are_the_functions_options(verb):
    parameters = inspect.signature(getattr(tvnets, verb)).parameters
    reading = list(inspect.signature(tvnets.read).parameters)[1:]
    flags = {flag.name: flag for flag in COMMANDS[verb].params}
    assert set(flags) - {"output", "json", "scheduler", "checkpoint"} == {*parameters, *reading} - {"read_options"}
    for name, parameter in parameters.items():
        shown = getattr(flags.get(name), "show_default", None)
        if isinstance(shown, str) and shown[0].isdigit():
            assert list(map(float, shown.split())) == np.atleast_1d(parameter.default).tolist()
    if "method" in parameters:
        assert flags["method"].show_default == parameters["method"].default


def test_segment_writes_what_the_function_returns(run, folder, tmp_path):
    status, printed, said = run("segment ~/data.csv --lags 1 -o deep/out")
    expected, out = tvnets.segment(folder / "data.csv", lags=1), tmp_path / "deep/out"
    assert (status, printed) == (0, expected.summary() + "\n")
    assert "report.html" in said
    assert files_in(out) == ["breaks.csv", "changes.csv", "edges.csv", "outliers.csv", "report.html", "result.npz"]
    assert pd.read_csv(out / "breaks.csv")["row"].tolist() == [pytest.approx(400, abs=15)]
    assert pd.read_csv(out / "breaks.csv")["size"].item() > 0
    edges = pd.read_csv(out / "edges.csv")
    assert set(edges["kind"]) == {"granger", "contemporaneous", "long_run"}
    assert "'=1+1" in {*edges["source"], *edges["target"]}
    pd.testing.assert_frame_equal(tvnets.load(out / "result.npz").edges(), expected.edges())


def test_states_writes_what_the_function_returns(run, folder, tmp_path):
    status, printed, _ = run("states ~/data.csv --n-states 2 --min-length 30D -o out")
    expected = tvnets.states(folder / "data.csv", n_states=2, min_length="30D")
    assert status == 0 and printed == expected.summary() + "\n"
    assert pd.read_csv(tmp_path / "out" / "states.csv")["state"].tolist() == expected.labels.tolist()
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "out" / "occupancy.csv"), expected.occupancy, check_dtype=False
    )


def test_a_run_replaces_the_files_of_the_last_and_no_others(run, tmp_path):
    (tmp_path / "breaks.csv").write_text("mine")
    assert run("fit ~/data.csv -o .")[0] == 2
    assert (tmp_path / "breaks.csv").read_text() == "mine"
    run("segment ~/data.csv -o out")
    (tmp_path / "out/notes.txt").touch()
    run("fit ~/data.csv -o out")
    assert files_in(tmp_path / "out") == ["edges.csv", "notes.txt", "outliers.csv", "report.html", "result.npz"]


def test_a_failed_write_keeps_the_last_run_and_still_prints(run, tmp_path, monkeypatch):
    run("segment ~/data.csv -o out")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}

    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("tvnets.views.report.write_report", full)
    status, printed, said = run("fit ~/data.csv -o out")
    assert (status, "Granger" in printed, "No space" in said) == (2, True, True)
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def deny(monkeypatch, method, name):
    """As Windows does for a file that another program has open."""
    allowed = getattr(Path, method)

    def denying(path, *arguments, **options):
        if path == Path(name):
            raise PermissionError(13, "Permission denied")
        return allowed(path, *arguments, **options)

    monkeypatch.setattr(Path, method, denying)


@pytest.mark.parametrize("method", ["open", "replace"], ids=["from the start", "opened meanwhile"])
def test_a_file_that_is_open_elsewhere_keeps_the_last_run(run, tmp_path, monkeypatch, method):
    (tmp_path / "out").mkdir()
    before = {name: name for name in ("result.npz", "edges.csv", "breaks.csv", "outliers.csv", "report.html")}
    for name in before:
        (tmp_path / "out" / name).write_text(name)
    deny(monkeypatch, method, "out/outliers.csv")
    status, printed, said = run("fit ~/data.csv -o out")
    assert (status, bool(printed), "outliers.csv" in said, "Close it" in said) == (2, method == "replace", True, True)
    assert {path.name: path.read_text() for path in (tmp_path / "out").iterdir()} == before


def test_patterns_stand_for_files_only_where_files_are_meant(run, tmp_path, folder, monkeypatch):
    for name in ("a1.csv", "a2.csv", "b[1].csv", "b1.csv"):
        (tmp_path / name).write_text((folder / "data.csv").read_text() if name != "b1.csv" else "")
    monkeypatch.setattr(cli, "app", Mock(wraps=cli.app))
    answer = strict_json(run("fit a*.csv b[1].csv --exclude a* --json")[1])
    assert (answer["rows"], answer["series"]) == (2400, ["b", "c", "d", "=1+1"])
    assert cli.app.call_args.kwargs["windows_expand_args"] is False
    assert "z*.csv" in run("fit z*.csv")[2]


def test_a_code_page_loses_no_letters(run, tmp_path, folder, monkeypatch):
    table = pd.read_csv(folder / "data.csv", index_col=0).add_prefix("Łódź ")
    table.to_csv("polish.csv")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", redirected := io.TextIOWrapper(io.BytesIO(), "cp1252"))
        run("fit polish.csv -o out")
    assert "Łódź" in redirected.buffer.getvalue().decode()
    assert (tmp_path / "out/edges.csv").read_bytes().startswith(codecs.BOM_UTF8)
    assert set(pd.read_csv("out/edges.csv").source) <= set(table)
    run("export ~/fit.npz plain.csv")
    assert (tmp_path / "plain.csv").read_bytes().isascii()
    for saved in ("fit.npz", "result.npz"):
        assert b" -> " in tvnets.load(folder / saved).summary().encode("cp1252")


@pytest.mark.parametrize("verb", ["fit", "segment", "smooth --window 200 --every 100", "track --half-life 100D"])
def test_json_is_all_of_stdout(run, verb):
    status, printed, _ = run(f"{verb} ~/data.csv --lags 1 --exclude d --transform a=diff --json")
    answer = strict_json(printed)
    assert status == 0
    assert answer["series"] == ["a", "b", "c", "=1+1"]
    assert answer["transforms"]["a"] == "diff"
    assert answer["edges"][0].keys() >= {"kind", "source", "target", "weight", "p_value"}


def test_several_files_are_recordings(run):
    assert strict_json(run("fit ~/data.csv ~/data.csv --json")[1])["rows"] == 1600


def test_a_rate_puts_the_findings_in_seconds(run):
    assert "from 0 s to 7.99 s" in run("fit ~/data.csv --time none --rate 100")[1]


def test_a_stream_gets_the_flags(run, monkeypatch):
    calls = []
    monkeypatch.setattr("tvnets.cli.stream.run_stream", lambda *arguments: calls.append(arguments))
    assert run("track - --half-life 50 --time day")[0] == 0
    assert calls == [({"data": "-", "half_life": 50}, {"time": "day"}, None)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv -o out", "absent.csv"),
        ("fit ~/data.csv --lags many", "lags"),
        ("fit ~/data.csv --transform log --transform a=diff", "not both"),
        ("fit -", "track -"),
        ("track - -o out", "Drop -o"),
        ("fit absent.csv -o ~/data.csv/out", "Cannot write"),
        ("stability ~/data.csv -o ~/data.csv", "replace the input"),
        ("report ~ -o ~/result.npz", "replace the input"),
        ("report ~/data.csv -o page.html", "data.csv"),
        ("report absent.npz", "absent.npz"),
        ("forecast ~ --steps 0", "steps"),
        ("forecast ~ --time day", "--data"),
        ("connectedness ~/fit.npz --at 2020-06-01", "no networks over time"),
        ("export ~ graph.graphml", "--at"),
        ("plot ~ picture.gif", ".png"),
        ("plot ~/fit.npz picture.png --row 3", "no networks over time"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(run, tmp_path, line, message):
    status, printed, said = run(line)
    assert (status, printed, said.count("\n")) == (2, "", 1)
    assert message in said
    assert not files_in(tmp_path)


def test_an_interrupt_is_quiet(run, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("tvnets.fit", interrupted)
    status, _, said = run("fit ~/data.csv")
    assert (status, said.strip()) == (130, "")


def test_a_closed_pipe_is_quiet_and_the_default_run_stays_light(folder, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-X", "importtime", "-m", "tvnets", "segment", folder / "data.csv", "-o", tmp_path]
    environment = os.environ | {"XDG_CACHE_HOME": str(folder)}
    said = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True, env=environment).stderr
    os.close(writer)
    assert (tmp_path / "report.html").exists()
    assert "Broken pipe" not in said and "Traceback" not in said
    modules = {line.split("|")[-1].strip() for line in said.splitlines()}
    assert not modules & {"altair", "networkx", "sklearn", "scipy.stats", "rich"}


def test_saved_results_answer_as_in_python(run, folder, tmp_path):
    history = tvnets.load(folder / "result.npz")
    forecast = strict_json(run("forecast ~ --steps 3 --json")[1])
    assert [line["mean"] for line in forecast] == history.networks[-1].forecast(3)["mean"].tolist()
    assert strict_json(run("forecast ~ --steps 3 --data ~/data.csv --json")[1]) == forecast

    shares = history.at("2020-06-01").connectedness(20)
    answer = strict_json(run("connectedness ~ --at 2020-06-01 --horizon 20 --json -o table.csv")[1])
    assert (answer["total"], answer["table"]["a"]["b"]) == (shares.total, shares.table.loc["a", "b"])
    assert pd.read_csv(tmp_path / "table.csv", index_col=0).loc["a", "b"] == pytest.approx(shares.table.loc["a", "b"])
    assert "0.1-0.5" in run("connectedness ~/fit.npz --cut 0.1")[1]
    assert [line["net"] for line in strict_json(run("connectedness ~ --json")[1])] == history.connectedness()[
        "net"
    ].tolist()

    for line in ("report ~ -o page.html", "export ~ graph.graphml --row 0", "plot ~ picture.png --view timeline"):
        assert run(line)[0] == 0
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")
    assert run("plot ~ both.svg --row 5 --at 2020-06-01 --at 2020-07-01")[0] == 0
    assert all(
        heading in (tmp_path / "both.svg").read_text("utf-8") for heading in ("Row 5", "2020-06-01", "2020-07-01")
    )
    assert {"page.html", "graph.graphml"} < set(files_in(tmp_path))


def test_stability_prints_its_table(run, folder):
    expected = tvnets.stability(folder / "data.csv", draws=10, lags=1)
    table = pd.DataFrame(strict_json(run("stability ~/data.csv --draws 10 --lags 1 --json")[1]))
    assert table["frequency"].tolist() == expected["frequency"].tolist()


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    first, second = numba.njit(lambda x: x + 1), numba.njit(lambda x: x + 2)
    for announcements in (1, 0):
        with notes.announcing_compilation():
            first(1), second(1)
        assert capsys.readouterr().err.count("Compiling") == announcements


@pytest.mark.parametrize(("patience", "on_terminal", "shown"), [(60, False, False), (0, False, True), (0, True, True)])
def test_only_long_work_shows_progress(capsys, monkeypatch, patience, on_terminal, shown):
    monkeypatch.setattr(notes, "PATIENCE", patience)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: on_terminal)
    monkeypatch.setenv("TERM", "xterm")
    with notes.showing_progress():
        list(progress.steps(range(3), "Counting", 3))
    printed, said = capsys.readouterr()
    assert (printed, "Counting" in said) == ("", shown)


def test_a_warning_is_one_line(capsys):
    with notes.warnings_as_notes():
        warnings.warn("The solver stopped short.", stacklevel=1)
    assert capsys.readouterr().err == "Note: The solver stopped short.\n"


def test_the_whole_models_commands_answer_as_python_does(run, folder, tmp_path):
    network = tvnets.load(folder / "fit.npz")
    (tmp_path / "groups.csv").write_text("name,sector\na,x\nb,x\nc,y\nd,y\n")
    status, out, _ = run("connectedness ~/fit.npz --groups groups.csv --group =1+1=y --period 5 --interval --json")
    groups = dict(zip(network.names, "xxyyy", strict=True))
    expected = network.connectedness(groups=groups, periods=[5], interval=True).bands["2-5"]
    assert (status, strict_json(out)["bands"]["2-5"]["low"]["total"]) == (0, pytest.approx(expected.low.total))
    for line, table in (
        ("responses ~/fit.npz --horizon 2 --cumulative", network.impulse_response(2, cumulative=True)),
        ("spectra ~/fit.npz --cut 0.1 --measure dtf", network.dtf(bands=[0.1])),
        ("spectra ~/result.npz --row 0", tvnets.load(folder / "result.npz").networks[0].spectral_granger()),
    ):
        np.testing.assert_allclose(pd.DataFrame(strict_json(run(f"{line} --json")[1])).iloc[:, 3:], table.iloc[:, 3:])
    checks = strict_json(run("diagnostics ~/fit.npz --data ~/data.csv --json")[1])
    assert checks["whiteness"] == pytest.approx(network.diagnostics().whiteness)
    assert run("connectedness ~/result.npz --table table.tex")[0] == 2
    assert run("connectedness ~/result.npz --row 0 --table table.tex")[0] == 0
    assert files_in(tmp_path) == ["groups.csv", "table.tex"]
    assert run("plot ~/fit.npz groups.svg --view spillover --groups groups.csv --group =1+1=rest")[0] == 0
    assert ">rest<" in (tmp_path / "groups.svg").read_text()
