"""`help()` on any public name gives every parameter, what comes back, and an example that runs."""

import doctest
import inspect
from pathlib import Path

import pytest

import tvnets
from tvnets.core.docstrings import entries, sections, with_shared_docs

BIBLIOGRAPHY = (Path(__file__).parent.parent / "docs" / "bibliography.md").read_text("utf-8")
# The library calls these with its own types, so they have no example for users.
HOOKS = {"estimate", "tuned", "solver_near", "search_lags", "segment", "fit_regime", "log_likelihood"}
# Users get these from the library, and do not construct them.
RESULTS = {"Network", "NetworkSeries", "RecurringStates", "Group", "Comparison", "Simulation"}


def public_objects():
    """Each public function, class and method by its name. An inherited method is listed once."""
    found = {}
    for module in (tvnets, tvnets.simulate):
        for name in module.__all__:
            value = getattr(module, name)
            found[value] = f"simulate.{name}" if name in found.values() else name
            for member, method in inspect.getmembers(value, inspect.isroutine) if inspect.isclass(value) else ():
                if not member.startswith("_") and getattr(method, "__module__", "").startswith("tvnets"):
                    found.setdefault(method, f"{name}.{member}")
    return {name: value for value, name in found.items()}


PUBLIC = public_objects()
WITH_EXAMPLES = [name for name in PUBLIC if name.partition(".")[2] not in HOOKS]


def sections_of(name):
    return sections(inspect.getdoc(PUBLIC[name]) or "")[1]


@pytest.mark.parametrize("name", sorted(PUBLIC.keys() - {"simulate", "DataError", *RESULTS}))
def test_every_parameter_is_described_and_no_other(name):
    found = sections_of(name)
    described = entries(found.get("Attributes" if name == "Model" else "Parameters", ""))
    names = {one.strip(" *") for entry in described.values() for one in entry.split("\n")[0].split(":")[0].split(",")}
    assert names == inspect.signature(PUBLIC[name]).parameters.keys() - {"self"}
    assert all("\n    " in entry for entry in described.values())


@pytest.mark.parametrize("name", sorted(PUBLIC.keys() - {"simulate", "DataError"}))
def test_it_says_what_comes_back(name):
    value = PUBLIC[name]
    if inspect.isclass(value):
        assert "Attributes" in sections_of(name)
    else:
        assert ("Returns" in sections_of(name)) == (inspect.signature(value).return_annotation not in (None, "None"))


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_its_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(sections_of(name)["Examples"], {}, name, None, None)
    failed, attempted = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert attempted and not failed


def test_the_bibliography_has_every_reference():
    cited = {
        " ".join(text.split()) for name in PUBLIC for text in sections_of(name).get("References", "").split("\n\n")
    }
    listed = " ".join(BIBLIOGRAPHY.split())
    assert len(cited) > 10
    assert not [citation for citation in cited if citation not in listed]


def test_shared_entries_follow_the_signature_and_yield_to_its_own():
    @with_shared_docs("Parameters\n----------\nb : int\n    Shared.\nc : int\n    Unused.\na : int\n    Shared.")
    def function(a, b):
        """Summary.

        Parameters
        ----------
        b : str
            Its own.
        """

    assert function.__doc__ == "Summary.\n\nParameters\n----------\na : int\n    Shared.\nb : str\n    Its own."
