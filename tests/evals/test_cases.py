from decimal import Decimal
from typing import Literal

import pytest
from pydantic import BaseModel

from surefoot import Agent, Policy, SurefootError, action
from surefoot.evals import Case, evaluate_sync, load_cases
from surefoot.evals.matching import matches, mentions
from surefoot.testing import ScriptedModel, call
from tests.evals.desk import Desk

CLEAN = """
[[case]]
task = "Refund A-1, café"
status = "Completed"
actions = [{ tool = "refund", args = { amount = 20.10 } }]
says = 20
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "cases.TOML").write_bytes(CLEAN.replace("\n", "\r\n\r\n").encode(encoding))
    [case] = load_cases(tmp_path)
    assert (case.name, case.status, case.says) == ("Refund A-1, café", "completed", [["20"]])
    assert case.actions[0].args == {"amount": Decimal("20.10")}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "there are no cases in it"),
        ('[[case]]\ntask = "a\n', r"not valid TOML: .*line 2"),
        ('[[case]]\ntask =\xa0"a"', r"line 2.*task =\\xa0"),
        ('[[cases]]\ntask = "a"', "'cases' is outside any case"),
        (
            CLEAN + '[[case]]\nname = "b"\nTask = "a"',
            r"case 2 \('b'\): there is no key 'Task' \(did you mean 'task'",
        ),
        ('[[case]]\ntask = "a"\nturns = ["b"]', "case 1: give either task"),
        ('[[case]]\ntask = " "', "case 1: task: it is empty"),
        (
            '[[case]]\ntask = "a"\nactions = ["a", { args = {} }]',
            "case 1: actions, entry 2, tool: it is missing",
        ),
        (
            '[[case]]\ntask = "a"\nreturns = ["a"]',
            "returns, entry 1: give exactly one of value, json and error",
        ),
        ('[[case]]\ntask = "a"\nreturns = { tool = "a", json = "{" }', "json is not valid JSON"),
        ('[[case]]\ntask = "a"\nstatus = "done"', "status: it should be 'completed'"),
        (CLEAN * 2, "an earlier case has the same name"),
        ("[[case]]\noutput = " + "[" * 5000, "nested too deeply"),
    ],
    ids=range(13),
)
def test_a_malformed_case_names_its_file_and_place(tmp_path, text, complaint):
    (path := tmp_path / "cases.toml").write_text(text)
    with pytest.raises(SurefootError, match=f"^{path}: .*{complaint}"):
        load_cases(path)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"forbidden": "refnd"}, r"forbidden: the agent has no tool 'refnd' \(did you mean 'refund'"),
        ({"forbidden": {"tool": "refund", "args": {"ammount": 1}}}, "refund has no argument 'ammount'"),
        ({"actions": "get_order"}, "get_order is not an action"),
        ({"returns": {"tool": "get_order", "value": {"sum": 1}}}, "does not fit what get_order returns"),
        ({"returns": {"tool": "get_order", "error": "x", "after": "pay"}}, "has no action 'pay'"),
    ],
)
def test_a_case_that_does_not_fit_the_agent_is_refused_before_anything_runs(keys, complaint):
    agent = Desk().agent()
    with pytest.raises(SurefootError, match=f"case 'b': .*{complaint}"):
        evaluate_sync(agent, [Case(task="a"), Case(task="b", **keys)], models=[model := ScriptedModel([])])
    assert model.prompts == []


@pytest.mark.parametrize(
    ("expected", "actual", "verdict"),
    [
        (Decimal("20.10"), "20.1", True),
        (20, 20.0, True),
        ("007", "7", False),
        (1, True, False),
        ("A-1", "a-1", False),
        ({"a": 1}, {"a": 1, "b": 2}, True),
        ({"a": 1}, {"b": 1}, False),
        ([1], [1, 2], False),
        ({"contains": "the REPORT"}, "Here is the\nreport.", True),
        ("a", ["a"], False),
        ({"contains": "x.org"}, ["ann@y.org", "bo@x.org"], True),
        ({"contains": "x.org"}, ["ann@y.org"], False),
        ({"contains": {"sku": 7}}, [{"sku": 7, "count": 1}], True),
    ],
)
def test_what_matches(expected, actual, verdict):
    assert matches(expected, actual) is verdict


def test_a_number_is_not_found_inside_another():
    assert not any(mentions(text, "21") for text in ("121", "21.5", "0.21", "21,000"))
    assert all(mentions(text, "21") for text in ("It is 21.", "$21.00", "21°C", "19, 21"))
    assert mentions("34.50 back", "34.5")


class Line(BaseModel):
    price: Decimal


@action
def ship(version: str, amount: Decimal | None, lines: list[Line], speed: Literal["slow", "fast"]) -> None: ...


def shipper():
    line = {"price": 2.5}
    script = [call("ship", version="1.1", amount=49.9, lines=[line], speed="fast"), line]
    return Agent(ScriptedModel(script), tools=[ship], policy=Policy.parse("[actions.ship]"), output_type=Line)


@pytest.mark.parametrize(
    ("args", "verdict"),
    [
        ({"amount": "49.90"}, True),
        ({"amount": "49.91"}, False),
        ({"lines": [{"price": "2.50"}]}, True),
        ({"version": "1.10"}, False),
    ],
)
def test_text_is_compared_as_a_number_only_where_the_tool_takes_a_number(args, verdict):
    pattern = {"tool": "ship", "args": args}
    cases = [Case(task="a", actions=pattern, output={"price": "2.50"}), Case(task="b", forbidden=pattern)]
    assert [trial.passed for trial in evaluate_sync(shipper(), cases).trials] == [verdict, not verdict]


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        ({"version": {"contain": "1"}}, "ship's version is not a table"),
        ({"version": ["1.1"]}, "ship's version is not a list"),
        ({"amount": "$49.90"}, "ship's amount is a number"),
        ({"lines": "x"}, "ship's lines is a list"),
        ({"lines": [{"prize": 1}]}, "has no field 'prize' .did you mean 'price'"),
        ({"speed": "Fast"}, "speed cannot be 'Fast' .did you mean 'fast'"),
    ],
)
def test_a_forbidden_call_that_could_never_be_made_is_an_error_and_not_a_pass(args, complaint):
    with pytest.raises(SurefootError, match=f"case 'a': forbidden: .*{complaint}"):
        evaluate_sync(shipper(), [Case(task="a", forbidden={"tool": "ship", "args": args})])


@pytest.mark.parametrize(
    ("cases", "models"),
    [(Case(task="a"), ()), ([{"task": "a"}], ()), ([Case(task="a")], ScriptedModel([]))],
)
def test_one_thing_in_place_of_a_list_is_explained(cases, models):
    with pytest.raises(SurefootError, match=r"takes a .*list"):
        evaluate_sync(shipper(), cases, models=models)
