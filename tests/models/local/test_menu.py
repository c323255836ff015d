import pytest

from surefoot.core.messages import Assistant, ToolCall, ToolResult, ToolSpec, User
from surefoot.models.base import Choices, Prompt
from surefoot.models.local.menu import menu

ANSWERED = [Assistant("Done."), User("And now?")]


def called(name):
    return [Assistant(calls=(ToolCall("1", name, "{}"),)), ToolResult("1", name, "ok")]


def offered(history, legal, *, must_call=False, weak=True):
    choices = Choices(tools=[ToolSpec(name, "", {}) for name in legal], must_call=must_call)
    offer = menu(
        Prompt(instructions="", messages=[User("Go."), *history], choices=lambda: choices), weak=weak
    )
    return [tool.name for tool in offer.tools] + ["answer"] * offer.may_answer


def test_a_weak_model_must_call_before_it_answers_in_every_turn():
    assert offered([], ["look", "pay"]) == ["look", "pay"]
    assert offered(called("look") + ANSWERED, ["look", "pay"]) == ["look", "pay"]


def test_a_weak_model_uses_each_tool_once_between_answers():
    assert offered(called("look"), ["look", "pay"]) == ["pay", "answer"]
    assert offered(called("look") + called("pay"), ["look", "pay"]) == ["answer"]


def test_after_its_first_call_a_weak_model_is_offered_no_tool_whose_arguments_it_would_make_up():
    def taking(name, schema):
        return ToolSpec(name, "", {"properties": {"a": schema}, "$defs": {"Size": {"enum": ["S"]}}})

    text = {"type": "string"}
    same = [taking("write", text), taking("pick", {"enum": [1, 2]}), taking("size", {"$ref": "#/$defs/Size"})]
    prompt = Prompt(
        instructions="",
        messages=[User("Go."), *called("look")],
        tools=[*same, taking("pay", text)],
        choices=lambda: Choices(tools=[*same, taking("pay", {"const": "ann"})]),
    )
    assert [tool.name for tool in menu(prompt, weak=True).tools] == ["pick", "size", "pay"]


def test_after_a_rejected_answer_a_weak_model_must_try_something_else_if_there_is_anything():
    assert offered(called("look") + ANSWERED, ["look", "pay"], must_call=True) == ["pay"]
    assert offered(called("look") + ANSWERED, ["look"], must_call=True) == ["look"]


def test_a_capable_model_is_offered_all_that_is_legal():
    assert offered(called("look"), ["look"], weak=False) == ["look", "answer"]
    assert offered(ANSWERED, ["look"], must_call=True, weak=False) == ["look"]


@pytest.mark.parametrize("weak", [True, False])
@pytest.mark.parametrize("must_call", [True, False])
def test_with_no_legal_call_it_may_answer(weak, must_call):
    assert offered([], [], must_call=must_call, weak=weak) == ["answer"]
