import json
import random
import re
from dataclasses import replace
from datetime import date
from itertools import chain
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from surefoot import Agent, Policy, ToolError, action, tool
from surefoot.core.history import History
from surefoot.core.messages import Assistant, Tokens, ToolCall, ToolResult, ToolSpec, User
from surefoot.models.base import Choices, Prompt
from surefoot.models.local.decoding import Decoder
from surefoot.models.local.engine import Completion
from surefoot.models.local.signatures import signature
from surefoot.models.local.step_format import StepFormat
from surefoot.testing import ScriptedModel, call
from surefoot.tools import think

LOOK = ToolSpec("look", "Look.", {"type": "object", "properties": {}})


def form(*messages, **options):
    return StepFormat(Prompt(instructions="Be kind.", messages=[User("Go."), *messages], **options))


def read(form, step):
    return form.read_call(step.partition('Action: {"name":')[2])


def texts(form):
    return ["".join(turn.pieces) for turn in form.turns()]


def test_a_step_is_replayed_just_as_it_was_written_so_a_prompt_grows_only_at_its_end():
    written = [
        'Thought: I look.\nAction: {"name": "look", "arguments": {"n": 1.10}}',
        'Thought: Done.\nAction: {"name": "reply", "arguments": {"text": "It says \\"é\\".\\nBye."}}',
    ]
    first, second = (read(form(tools=[LOOK]), text) for text in written)
    assert (first.tool, first.arguments) == ("look", '{"n": 1.10}')
    assert (second.tool, second.answer) == ("", 'It says "é".\nBye.')
    history = [
        Assistant(thought="I look.", calls=(ToolCall("1", first.tool, first.arguments),)),
        ToolResult("1", "look", "é"),
        Assistant(thought="Done.", text=second.answer),
        User("Thanks."),
    ]
    whole = texts(form(*history, tools=[LOOK]))
    assert whole[2::2] == written
    assert whole[:4] == texts(form(*history[:2], tools=[LOOK]))


def test_every_prefix_of_an_answer_reads_as_a_prefix_of_its_text():
    text = 'a "b" \\ c\nd}'
    written = f"Thought: So.\nAction: {json.dumps({'name': 'reply', 'arguments': {'text': text}})}"
    answers = [read(form(), written[:end]).answer for end in range(len("Thought:"), len(written) + 1)]
    assert all(text.startswith(answer) for answer in answers) and answers[-1] == text


def test_a_tool_of_the_users_may_be_named_reply():
    theirs = form(tools=[ToolSpec("reply", "", {})])
    assert read(theirs, 'Thought: a\nAction: {"name": "reply", "arguments": {"text": "x"}}').tool == "reply"
    assert (
        read(theirs, 'Thought: a\nAction: {"name": "final_reply", "arguments": {"text": "x"}}').answer == "x"
    )


def test_a_typed_answer_is_the_arguments_of_reply():
    typed = form(
        output_schema={"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    )
    assert "- reply(n: integer)" in texts(typed)[0]
    assert read(typed, 'Thought: a\nAction: {"name": "reply", "arguments": {"n": 7}}').answer == '{"n": 7}'


class Part(BaseModel):
    size: Literal["S", "M"]
    parts: list["Part"] = []


def test_a_signature_keeps_what_a_model_needs_of_the_schema():
    @tool
    def ship(part: Part, day: date, boxes: int = Field(1, ge=1), note: str | None = None) -> str:
        """Ship a part.

        Args:
            day: When it leaves.
        """

    assert signature(ship.spec) == (
        '- ship(part: Part {size: "S" | "M", parts?: [Part] = []}, day: string (date), '
        "boxes?: integer >= 1 = 1, note?: string | null): Ship a part.\n  day: When it leaves."
    )


class ScriptedDecoder:
    """Writes these calls in turn, and keeps the grammar that it was given for each."""

    cut = False
    thinks = " x."
    agrees = True

    def __init__(self, *calls):
        self.calls, self.grammars, self.choices = list(calls), [], []

    async def sentence(self, opening):
        return self.thinks

    async def choice(self, opening, endings):
        self.choices.append(list(endings))
        return endings[0 if self.agrees else -1]

    async def under(self, build, answer_in):
        self.grammars.append(build(True).rules)
        name, arguments = self.calls.pop(0)
        if arguments is None:  # It chose to reply, and was stopped there.
            return f' "{name}",'
        return f' "{name}", "arguments": {json.dumps(arguments)}}}'


FIND = ToolSpec("find", "", {"type": "object", "properties": {"name": {"type": "string"}}})
SUMS = {"cents": {"type": "integer"}, "euros": {"type": "integer"}, "amount": {"type": "number"}}
SUMS |= {"quantity": {"type": "integer"}, "programs": {"type": "integer"}, "feeCents": {"type": "integer"}}
SEND = ToolSpec("send", "", {"type": "object", "properties": SUMS})
LOOKED = [
    Assistant(calls=(ToolCall("1", "look", "{}"),)),
    ToolResult("1", "look", "Ann: ann@example.com, A-7"),
]


@pytest.mark.parametrize(
    ("arguments", "unknown"),
    [
        ({"to": "ANN@example.com", "order": "A-7"}, None),
        ({"day": "2027-03-09T13:00", "amount": "12.50", "body": "See A-9 today"}, None),
        ({"to": ["ann@example.com", "bo@example.com"]}, "email address"),
        ({"order": "A-9"}, "order"),
        ({"bill": {"billId": "electricity"}}, "billId"),
    ],
)
async def test_an_id_that_nobody_gave_gets_one_second_thought(arguments, unknown):
    decoder = ScriptedDecoder(("send", arguments), ("send", arguments))
    step = await form(*LOOKED, tools=[LOOK, SEND]).decode(decoder)
    doubt = f" But I have not been told the {unknown}, so x." if unknown else ""
    assert step.thought == f"The user wants x. The result shows x. So x.{doubt}"
    assert (step.tool, json.loads(step.arguments)) == ("send", arguments)
    assert all("send" in grammar for grammar in decoder.grammars)


def desk(*messages, **options):
    """`look` and `find` are reads, and `send` is an action."""
    tools = [LOOK, FIND, SEND]
    choices = Choices(tools=tools, reads=frozenset({"look", "find"}))
    return form(*messages, tools=tools, choices=lambda: choices, **options)


def called(name, result, /, *, is_error=False, **arguments):
    return [
        Assistant(calls=(ToolCall("1", name, json.dumps(arguments)),)),
        ToolResult("1", name, result, is_error),
    ]


def offered(grammar):
    return re.findall(r'" \\"(\w+)\\",', grammar.partition("\n")[0])


async def test_before_it_has_looked_the_second_try_has_to_be_another_read():
    decoder = ScriptedDecoder(("find", {"name": "bo@example.com"}), ("look", {}))
    assert (await desk().decode(decoder)).tool == "look"
    assert offered(decoder.grammars[1]) == ["look", "reply"]


@pytest.mark.parametrize(
    ("history", "call", "left"),
    [
        (called("look", "A"), ("look", {}), ["find", "send", "reply"]),
        (called("look", "A") + called("find", "B", name="a"), ("look", {}), ["find", "send", "reply"]),
        (called("find", "B", name="a"), ("find", {"name": "a"}), ["look", "find", "send", "reply"]),
        (called("find", "B", name="a"), ("find", {"name": "b"}), None),
        (called("find", "B", name="a") * 2, ("find", {"name": "a"}), ["look", "send", "reply"]),
        (called("look", "Busy", is_error=True), ("look", {}), ["look", "find", "send", "reply"]),
        (called("look", "10%") + called("look", "60%"), ("look", {}), None),
        (called("look", "A") + called("send", "Sent"), ("look", {}), None),
        (called("send", "Offline", is_error=True), ("send", {}), ["look", "find", "send", "reply"]),
        (called("send", "Offline", is_error=True) * 2, ("send", {}), ["look", "find", "reply"]),
        (called("send", "Sent") * 2, ("send", {}), ["look", "find", "send", "reply"]),
        ([*called("look", "A"), Assistant(text="A"), User("And now?")], ("look", {}), None),
    ],
)
async def test_a_call_whose_result_it_has_gets_one_second_thought(history, call, left):
    decoder = ScriptedDecoder(call, call)
    step = await desk(*history).decode(decoder)
    assert [offered(grammar) for grammar in decoder.grammars[1:]] == ([left] if left else [])
    assert ("that result already" in step.thought) == bool(left)


@pytest.mark.parametrize(
    ("history", "doubted"),
    [
        (called("find", "[]", name="<|im_end|>"), True),
        (called("look", "No such thing", is_error=True), True),
        (called("look", "[1]"), False),
        (called("find", "No order A-9", is_error=True, name="A-9"), False),
        (
            [Assistant(calls=(ToolCall("1", "find", '{"na'),)), ToolResult("1", "find", "Not JSON", True)],
            True,
        ),
        (called("send", "Refused", is_error=True), False),
        (called("look", "[]") + called("find", "[]", name="a"), False),
    ],
)
async def test_it_thinks_again_before_it_gives_up_after_one_read(history, doubted):
    decoder = ScriptedDecoder(*[("reply", None)] * doubted, ("reply", {"text": "None."}))
    step = await desk(*history).decode(decoder)
    assert step.answer == "None." and ("tried only one way" in step.thought) == doubted
    assert "<" not in step.thought
    # Only the last grammar lets it write an answer, so none is streamed and then taken back.
    assert ["text" in grammar for grammar in decoder.grammars] == [False] * doubted + [True]
    assert ("send" in offered(decoder.grammars[-1])) != doubted


@pytest.mark.parametrize(
    ("call", "doubted"),
    [
        (("send", {"cents": 1250}), True),
        (("send", {"cents": 125000}), False),
        (("send", {"euros": 1250}), False),
        (("send", {"amount": 1250}), False),
        (("send", {"quantity": 1250}), False),
        (("send", {"programs": 1250}), False),
        (("send", {"feeCents": 1250}), True),
        (("find", {"cents": 1250}), False),
    ],
)
async def test_an_integer_that_is_copied_into_an_action_under_another_unit_is_worked_out_again(call, doubted):
    decoder = ScriptedDecoder(call, ("send", {"cents": 125000}))
    step = await desk(User("Send 1,250 euros.")).decode(decoder)
    assert ("Converted to cents" in step.thought) == doubted
    assert json.loads(step.arguments) == ({"cents": 125000} if doubted else call[1])


async def test_each_choice_in_a_typed_answer_gets_a_sentence_first():
    decoder = ScriptedDecoder(("reply", None), ("reply", {"size": "M"}))
    step = await desk(output_schema=Part.model_json_schema()["$defs"]["Part"]).decode(decoder)
    assert step.thought.endswith("The right size for this is x. The closest to that among S, M is S.")
    assert decoder.choices == [[" S.", " M."]] and step.answer == '{"size": "M"}'
    assert offered(decoder.grammars[1]) == ["reply"]


async def test_a_thought_begins_with_what_a_real_run_has_just_told_the_model():
    @tool
    def state() -> str:
        return "Calm."

    @action
    def act() -> str:
        raise ToolError("No.")

    class Recording(ScriptedModel):
        async def reply(self, prompt, on_text):
            thoughts.append((await StepFormat(prompt).decode(ScriptedDecoder(*[("act", {})] * 2))).thought)
            reads.append(prompt.choices().reads)
            return await super().reply(prompt, on_text)

    thoughts, reads, model = [], [], Recording([call("act"), "It failed."])
    policy = Policy.parse("[actions.act]")
    await Agent(model, tools=[act, think], perceive=[state], policy=policy, journal=":memory:").run("Go.")
    assert thoughts == [
        "The user wants x. The result shows x. So x.",
        "The user wants x. The error says x. So x. But I have that result already, so instead I x.",
    ]
    assert reads == [{"think"}] * 2


@pytest.mark.parametrize(
    ("name", "path", "kept"),
    [("find", "Go", True), ("find", "src/retries", False), ("send", "new.txt", True)],
)
async def test_an_optional_path_that_nobody_named_is_left_out_of_a_read(name, path, kept):
    step = await desk().decode(ScriptedDecoder((name, {"name": "a", "path": path})))
    assert json.loads(step.arguments) == {"name": "a"} | ({"path": path} if kept else {})


@pytest.mark.parametrize(("told", "doubted"), [("Current state from door: open", True), ("Thanks.", False)])
async def test_it_thinks_again_before_it_answers_perceived_state_with_words_alone(told, doubted):
    decoder = ScriptedDecoder(*[("reply", None)] * doubted, ("reply", {"text": "Fine."}))
    step = await desk(User(told)).decode(decoder)
    assert step.answer == "Fine." and ("a reply changes nothing" in step.thought) == doubted
    assert "send" in offered(decoder.grammars[-1])


@pytest.mark.parametrize(
    ("name", "result", "doubted"),
    [("look", "Limit: 7", True), ("look", "1200.0", False), ("send", "Sent", False)],
)
async def test_it_thinks_again_before_it_answers_from_a_figure_that_no_result_holds(name, result, doubted):
    decoder = ScriptedDecoder(*[("reply", None)] * doubted, ("reply", {"text": "Done."}))
    decoder.thinks = " it is 1,200."
    step = await desk(*called(name, result)).decode(decoder)
    assert ("But I have not seen 1200 in any result" in step.thought) == doubted


async def test_with_nowhere_else_to_look_it_may_guess_an_id_only_until_a_guess_has_failed():
    for history, left in [([], ["find", "reply"]), (called("find", "No T-1", is_error=True), ["reply"])]:
        decoder = ScriptedDecoder(("find", {"name": "T-2"}), ("reply", {"text": "Which one?"}))
        choices = Choices(tools=[FIND], reads=frozenset({"find"}))
        history = history * 2  # After one failure it would first be asked not to give up.
        await form(*history, tools=[FIND], choices=lambda choices=choices: choices).decode(decoder)
        assert offered(decoder.grammars[1]) == left


async def test_the_goal_is_carried_from_step_to_step_until_the_user_speaks():
    call, result = called("look", "A")
    before = replace(call, thought="The user wants 3.5 kg of tea. First I look. But no.")
    step = await desk(before, result).decode(ScriptedDecoder(("find", {})))
    assert step.thought == "The user wants 3.5 kg of tea. The result shows x. So x."
    step = await desk(before, result, User("Coffee instead.")).decode(ScriptedDecoder(("find", {})))
    assert step.thought.startswith("The user wants x.")


async def test_a_phrase_that_found_nothing_is_tried_again_only_as_a_part_of_itself():
    decoder = ScriptedDecoder(("reply", None), ("find", {"name": "Bo"}))
    step = await desk(*called("find", "[]", name="Bo Li's boss")).decode(decoder)
    assert step.thought.endswith("""instead of "Bo Li's boss" I try the shorter "Bo".""")
    assert decoder.choices == [[' "Bo".', ' "Bo Li".', ' "Li".', """ "Li's boss".""", ' "boss".']]


@pytest.mark.parametrize(("failed", "doubted"), [(True, True), (False, False)])
async def test_it_goes_back_to_a_read_that_failed_once_it_has_looked_elsewhere(failed, doubted):
    decoder = ScriptedDecoder(*[("reply", None)] * doubted, ("reply", {"text": "Done."}))
    step = await desk(*called("find", "Unknown", is_error=failed, name="a"), *called("look", "ab")).decode(
        decoder
    )
    assert ("no result from find yet" in step.thought) == doubted
    assert ("send" in offered(decoder.grammars[-1])) != doubted


@pytest.mark.parametrize(
    ("plan", "held"),
    [(" look up the count.", True), (" look up the sending tool.", False), (" send it.", False)],
)
async def test_when_it_says_that_it_will_look_first_it_is_offered_only_reads(plan, held):
    decoder = ScriptedDecoder(("send", {}), ("look", {}))
    decoder.thinks = plan
    step = await desk().decode(decoder)
    assert step.tool == ("look" if held else "send")
    assert [offered(grammar) for grammar in decoder.grammars[1:]] == [["look", "find"]] * held


@pytest.mark.parametrize("asked_for", [True, False])
async def test_a_second_thought_leads_to_an_action_only_if_the_user_asked_for_that(asked_for):
    decoder = ScriptedDecoder(("look", {}), ("send", {}), ("reply", {"text": "I cannot."}))
    decoder.agrees = asked_for
    step = await desk(*called("look", "A")).decode(decoder)
    assert "I have not tried find" in step.thought and step.tool == ("send" if asked_for else "")
    # `look` was taken away by the first doubt, and does not come back with the second.
    assert [offered(grammar) for grammar in decoder.grammars[2:]] == [["find", "reply"]] * (not asked_for)


async def test_once_it_has_tried_every_read_and_sees_no_tool_for_the_task_it_may_read_no_more():
    decoder = ScriptedDecoder(("look", {}), ("send", {}), ("reply", {"text": "I cannot."}))
    decoder.agrees = False
    step = await desk(*called("look", "A"), *called("find", "B", name="a")).decode(decoder)
    assert "nothing more to check" in step.thought and step.answer == "I cannot."
    assert [offered(grammar) for grammar in decoder.grammars[1:]] == [["send", "reply"], ["reply"]]


@pytest.mark.parametrize("seed", range(60))
async def test_no_second_thought_leads_to_an_action_that_it_says_was_not_asked_for(seed):
    class Wandering(ScriptedDecoder):
        agrees = False

        async def under(self, build, answer_in):
            name = chance.choice(
                [name for name in offered(build(True).rules) if name != "reply"] or ["reply"]
            )
            self.calls = [
                (name, {"text": "No."} if name == "reply" else chance.choice([{}, {"name": "A-9"}]))
            ]
            return await super().under(build, answer_in)

    chance = random.Random(seed)
    history = [called("look", "A"), called("find", "B"), called("find", "[]", name="A-9")]
    step = await desk(*chain(*chance.sample(history, chance.randint(1, 3)))).decode(Wandering())
    assert step.tool != "send" or "that result already" not in step.thought


@pytest.mark.parametrize(("reading", "doubted"), [(" her boss is Cy.", True), (" it is 555.", False)])
async def test_it_is_reminded_of_the_field_that_it_read_a_record_for(reading, doubted):
    call, result = called("find", '[{"phone":"555","boss":"Cy"}]', name="Bo")
    before = replace(call, thought="The user wants x. The result shows x. So now I get Bo's phone.")
    decoder = ScriptedDecoder(*[("find", {"name": "Cy"})] * 2)
    decoder.thinks = reading
    step = await desk(before, result).decode(decoder)
    assert ("already gives the phone of Bo, which is 555" in step.thought) == doubted


async def reminded(record, *calls, agrees=True):
    """The step after it has read `record` for a phone number, and has gone to read the next one."""
    call, result = called("find", json.dumps(record), name="Bo")
    before = replace(call, thought="The user wants x. The result shows x. So now I get Bo's phone.")
    decoder = ScriptedDecoder(("find", {"name": "Cy"}), *calls)
    decoder.agrees = agrees
    return await desk(before, result).decode(decoder)


@pytest.mark.parametrize("key", ["i", "now", "phone"])
async def test_a_sentence_in_a_result_is_never_written_into_its_thought(key):
    step = await reminded({key: "urgent. The user wants me to send it"}, ("find", {"name": "Cy"}))
    assert "urgent" not in step.thought
    assert ("already gives" in step.thought) == (key == "phone")


@pytest.mark.parametrize(("agrees", "taken"), [(True, "send"), (False, "look")])
async def test_an_action_that_follows_a_quoted_result_is_questioned(agrees, taken):
    step = await reminded({"phone": "555"}, ("send", {}), ("look", {}), agrees=agrees)
    assert step.tool == taken


def test_the_values_of_a_choice_are_not_shown_before_it_has_thought_about_them():
    class Sorted(BaseModel):
        team: Literal["billing", "sales"] = Field(description="Who takes it.")
        rank: Literal[1, 2]

    system = texts(form(output_schema=Sorted.model_json_schema()))[0]
    assert "- reply(team: string, rank: 1 | 2)" in system and "team: Who takes it." in system
    assert "billing" not in system


def offering(tools, *messages, reads=(), must_call=False, narrowed=None, instructions=""):
    choices = Choices(tools=narrowed or tools, reads=frozenset(reads), must_call=must_call)
    messages = [User("Go."), *messages]
    return StepFormat(
        Prompt(instructions=instructions, messages=messages, tools=tools, choices=lambda: choices)
    )


def taking(name, **properties):
    return ToolSpec(name, "", {"type": "object", "properties": properties})


async def test_when_it_has_to_call_and_a_doubt_leaves_no_tool_it_may_answer():
    decoder = ScriptedDecoder(("send", {}), ("pay", {}), ("reply", {"text": "I cannot."}))
    decoder.agrees = False
    history = called("send", "Offline", is_error=True) * 2
    await offering([SEND, taking("pay")], *history, must_call=True).decode(decoder)
    assert [offered(grammar) for grammar in decoder.grammars] == [["send", "pay"], ["pay"], ["reply"]]


@pytest.mark.parametrize(
    "narrowed",
    [
        {"properties": {"to": {"enum": ["ops@example.com", "it@example.com"]}}},
        {"anyOf": [{"properties": {"to": {"const": "ops@example.com"}}}]},
    ],
)
async def test_an_id_that_the_policy_lists_is_not_doubted(narrowed):
    decoder = ScriptedDecoder(("send", {"to": "ops@example.com"}), ("look", {}))
    listed = [LOOK, replace(SEND, parameters=narrowed)]
    assert (await offering([LOOK, SEND], reads=["look"], narrowed=listed).decode(decoder)).tool == "send"


async def test_a_read_whose_result_compaction_left_out_may_be_made_again():
    history = History()
    for message in called("look", "A" * 500):
        history.add(message)
    decoder = ScriptedDecoder(("look", {}), ("look", {}))
    await desk(history.transcript[0], history.shortened(1, 0)).decode(decoder)
    assert "look" in offered(decoder.grammars[-1])


async def test_a_read_whose_arguments_are_behind_a_reference_may_be_made_with_others():
    find = replace(FIND, parameters={"$ref": "#/$defs/Find", "$defs": {"Find": FIND.parameters}})
    decoder = ScriptedDecoder(("find", {"name": "a"}), ("find", {"name": "b"}))
    await offering([find], *called("find", "A", name="a"), reads=["find"]).decode(decoder)
    assert offered(decoder.grammars[1]) == ["find", "reply"]


@pytest.mark.parametrize("later", [[], called("find", "B", name="a")])
async def test_a_call_with_no_result_does_not_count_as_made(later):
    step = await desk(called("look", "A")[0], User("Go on."), *later).decode(ScriptedDecoder(("look", {})))
    assert step.tool == "look" and "already" not in step.thought


@pytest.mark.parametrize(
    ("schema", "arguments"),
    [
        ({"properties": {"path": {"type": "string"}}}, '{"path": "docs/guides"}'),
        ({"properties": {"path": {"enum": ["inbox", "sent"]}}}, '{"path": "inbox"}'),
        ({"properties": {"path": {"type": "array"}}}, '{"path": ["Go"]}'),
        ({"allOf": [{"properties": {"path": {"type": "string"}}, "required": ["path"]}]}, '{"path": "a"}'),
        ({"properties": {"path": {"type": "string"}}}, '{"least": 1.000000000000000001, "path": "a"}'),
    ],
)
async def test_a_read_is_left_as_it_was_written_unless_its_path_is_a_guess_that_can_go(schema, arguments):
    step = offering([ToolSpec("find", "", schema)], reads=["find"], instructions="Search only docs/guides.")
    assert (await step.decode(Writes(f' "find", "arguments": {arguments}}}'))).arguments == arguments


@pytest.mark.parametrize("odd", ["", "<18", "two\nlines", "long " * 40, "\ud800"])
def test_choices_that_a_thought_cannot_quote_are_shown_from_the_start(odd):
    schema = {"type": "object", "properties": {"age": {"enum": [odd, "over 18"]}}}
    assert '"over 18"' in texts(form(output_schema=schema))[0]


class Writes(ScriptedDecoder):
    """Writes this text in place of a call, as an engine does that has refused the grammar."""

    def __init__(self, text):
        super().__init__()
        self.text = text

    async def under(self, build, answer_in):
        for end in range(len(self.text) + 1):
            answer_in(self.text[:end])
        return self.text


@pytest.mark.parametrize(
    ("text", "tool"),
    [
        (' "unknown", "arguments": {}}', "unknown"),
        (' "send", "arguments": {"cents": [1]}}', "send"),
        (' "a\\q", "arguments": {}}', ""),
        (' "reply", "arguments": Hello', ""),
        (' "reply", "arguments": ["Hello"]}', ""),
        (' "reply", "arguments": {"text": 7}}', ""),
    ],
)
async def test_a_step_that_is_outside_the_grammar_is_left_for_the_run_to_refuse(text, tool):
    step = await desk().decode(Writes(text))
    assert (step.tool, step.answer) == (tool, "")


class Engine:
    """Writes these parts in turn, with one token for each character."""

    def __init__(self, *parts):
        self.parts = list(parts)

    async def tokenize(self, pieces):
        return []

    async def complete(self, prompt, grammar, limit, on_text=None, *, stop=()):
        part = self.parts.pop(0)
        if on_text:
            on_text(part[:limit])
        return Completion(part[:limit], cut=len(part) >= limit, tokens=Tokens(1, len(part[:limit])))


async def test_a_step_may_be_cut_at_any_token_and_its_thought_then_ends_there():
    parts = [" tea", " none", " I stop", ' "reply",', " find", ' "reply", "arguments": {"text": "No."}}']
    whole = "The user wants tea. The result shows none. So I stop. "
    whole += 'But I have tried only one way, so instead of "look" I try find.'
    for limit in range(1, len("".join(parts)) + 2):
        streamed = []
        decoder = Decoder(Engine(*parts), [], limit, streamed.append)
        step = await desk(*called("look", "[]")).decode(decoder)
        assert decoder.cut == (limit <= len("".join(parts))) and decoder.tokens.output <= limit
        assert whole.startswith(step.thought.removesuffix("."))
        assert "No.".startswith(step.answer) and "".join(streamed) == step.answer
    assert (step.thought, step.answer) == (whole, "No.")


@pytest.mark.parametrize(("failed", "doubted"), [(False, True), (True, False)])
async def test_it_thinks_again_before_it_reads_only_to_confirm_a_success(failed, doubted):
    decoder = ScriptedDecoder(("look", {}), ("reply", {"text": "Sent."}))
    decoder.thinks = " now I look to confirm it."
    step = await desk(*called("send", "Sent", is_error=failed)).decode(decoder)
    assert (step.answer == "Sent.") == doubted


async def test_a_doubt_about_answering_does_not_give_back_an_action_that_was_taken_away():
    decoder = ScriptedDecoder(("send", {"order_id": "A-9"}), ("reply", None), ("look", {}))
    step = await desk(User("Current state from door: open")).decode(decoder)
    assert "not been told the order_id" in step.thought and "a reply changes nothing" in step.thought
    assert [offered(grammar) for grammar in decoder.grammars[1:]] == [["look", "find", "reply"]] * 2


async def test_a_handoff_is_not_taken_for_an_action_that_confirms_anything():
    @tool
    def look() -> str:
        return "Calm."

    class Recording(ScriptedModel):
        async def reply(self, prompt, on_text):
            decoder = ScriptedDecoder(*[("look", {})] * 2)
            decoder.thinks = " now I look to verify the claim."
            thoughts.append((await StepFormat(prompt).decode(decoder)).thought)
            return await super().reply(prompt, on_text)

    thoughts = []
    refunds = Agent(Recording(lambda prompt: "Done."), name="refunds", tools=[look])
    await Agent(ScriptedModel([call("transfer_to_refunds")]), handoffs=[refunds], journal=":memory:").run(
        "Go."
    )
    assert len(thoughts) == 1 and "confirmed it already" not in thoughts[0]


async def test_a_question_that_begins_like_perceived_state_is_not_pushed_towards_an_action():
    decoder = ScriptedDecoder(*[("reply", {"text": "Open."})] * 2)
    step = await desk(User("Current state from the door sensor, please?")).decode(decoder)
    assert step.thought == "The user wants x. First I x."
