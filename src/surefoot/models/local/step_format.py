"""The step format of a capable model: a one-line thought, and then one call. Answering is a call too.

Given a choice between a call and prose, a small model names the right tool in its thought, and then writes
an invented result as prose. With `reply` as one more tool, every step has the same shape.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

from pydantic_core import from_json

from surefoot.core.messages import Assistant, ToolSpec, User
from surefoot.models.base import Prompt
from surefoot.models.local.answer_doubts import doubts_about_answering
from surefoot.models.local.call_doubts import doubts_about_call
from surefoot.models.local.decoding import Decoder
from surefoot.models.local.doubts import Doubt
from surefoot.models.local.grammar import Grammar, Rules, either, literal
from surefoot.models.local.guessed_paths import without_guessed_paths
from surefoot.models.local.menu import choice_fields, menu
from surefoot.models.local.signatures import signature
from surefoot.models.local.transcript import (
    THOUGHT,
    Step,
    Turn,
    calls_of_this_turn,
    ends_with_state,
    plain,
    quotable,
    thought_of,
    turns,
)

# The model is given the first words of each sentence of its thought. Left to itself, a small one forgets the
# task, and reacts to the latest result without reading it. With the task said first, it reads for what it needs.
_WANTS, _READING = "The user wants", "The result shows"
_GOAL = re.compile(rf"^{_WANTS}[^\n<]*?[.?!](?= (?:First I|{_READING}|The error says))")
_MOST_DOUBTS = 3  # About the call of one step. Past that, only those that put a question are raised.

# These come first and are the same for every agent, so that the engine reads them once. The examples
# more than pay for their length, because they keep the thoughts short.
_METHOD = """\
Work one step at a time. Each step is a short thought on one line, and then one action.

"""
_WITH_TOOLS = """\
You do the user's task yourself, with the tools. You know nothing about the user's data until a tool tells \
you, so look up ids, addresses and current values before you act, and never guess them or ask the user for \
them. If one tool does not tell you, try another. Do only what was asked: for a question, change nothing. \
When the task is done, cannot be done or needs no tool, call {reply}.

Examples, with other tools:
User: Extend my loan of Emma by a week.
Thought: The user wants Emma due a week later. First I look up the loans.
Action: {{"name": "list_loans", "arguments": {{}}}}
Result: [{{"id":"L4","title":"Dune","due":"May 1"}},{{"id":"L5","title":"Emma","due":"May 3"}}]
Thought: The user wants Emma due a week later. The result shows Emma is L5, due on May 3. So now I set May 10.
Action: {{"name": "set_due", "arguments": {{"id": "L5", "due": "May 10"}}}}
Result: Done.
Thought: The user wants Emma due a week later. The result shows it is set. So now I reply.
"""
_ANSWERS_IN_TEXT = """\
Action: {{"name": "{reply}", "arguments": {{"text": "Emma is now due on May 10."}}}}
User: Which floor is Ulysses on?
Thought: The user wants the floor of Ulysses. First I look up the book.
Action: {{"name": "find_book", "arguments": {{"title": "Ulysses"}}}}
Result: {{"shelf":"S2"}}
Thought: The user wants the floor of Ulysses. The result shows its shelf is S2, but not the floor. So now I \
look up S2.
Action: {{"name": "get_shelf", "arguments": {{"id": "S2"}}}}
Result: {{"floor":3}}
Thought: The user wants the floor of Ulysses. The result shows it is floor 3. So now I reply.
Action: {{"name": "{reply}", "arguments": {{"text": "Ulysses is on floor 3."}}}}
User: Have a nice evening.
Thought: The user wants nothing that needs a tool. First I reply.
Action: {{"name": "{reply}", "arguments": {{"text": "You too!"}}}}

"""
_TYPED_ANSWERS = """\
Action: {{"name": "{reply}", "arguments": {{"title": "Emma", "due": "May 10"}}}}
User: L7
Thought: The user wants the details of L7. First I look up L7.
Action: {{"name": "get_loan", "arguments": {{"id": "L7"}}}}
Result: {{"note":"Ulysses, until June 2"}}
Thought: The user wants the details of L7. The result shows it is Ulysses, until June 2. So now I reply.
Action: {{"name": "{reply}", "arguments": {{"title": "Ulysses", "due": "June 2"}}}}
User: From Kim: I have Dune until May 9.
Thought: The user wants the details of this message. First I see that it holds them all, so I reply.
Action: {{"name": "{reply}", "arguments": {{"title": "Dune", "due": "May 9"}}}}

"""
_REPLY = "Give the user your final answer. This ends the task."
_TEXT = {"type": "object", "properties": {"text": {"type": "string", "minLength": 1}}, "required": ["text"]}
_ACTION = 'Action: {"name":'
_CALL = re.compile(r' "(?P<name>[^"\\]*)", "arguments": (?P<arguments>.*)', re.DOTALL)


class StepFormat:
    def __init__(self, prompt: Prompt) -> None:
        self._prompt = prompt
        self._menu = menu(prompt, weak=False)
        name, taken = "reply", {tool.name for tool in prompt.tools}
        while name in taken:
            name = f"final_{name}"
        self._reply = ToolSpec(name, _REPLY, prompt.output_schema or _TEXT)

    def turns(self) -> list[Turn]:
        return turns(plain(self._system()), self._prompt.messages, self._write_reply)

    async def decode(self, decoder: Decoder) -> Step:
        """Think, and choose a step. While there is a doubt about that step, think on and choose again.

        This ends, since a doubt about answering is raised once, and those about a call are counted.
        """
        prompt, menu = self._prompt, self._menu
        sentences = _GOAL.findall(self._last_thought())  # Written afresh at each step, the goal drifts.
        # The first thought has the shape of a second one: sentences to write, and then tools to choose from.
        offer = Doubt(self._stems()[len(sentences) :], menu.tools)
        await _think(decoder, sentences, offer)
        reading = next((sentence for sentence in sentences if sentence.startswith(_READING)), "")
        before_answering, raised = doubts_about_answering(reading, prompt, menu), list[Doubt]()
        while True:
            thought = " ".join(sentences)
            grammar = partial(self._grammar, offer, f"{THOUGHT} {thought}\n{_ACTION}", bool(before_answering))
            text = await decoder.under(grammar, lambda text: self.read_call(text).answer)
            step = replace(self.read_call(text), thought=thought)
            if decoder.cut:
                return step
            step = without_guessed_paths(step, prompt, menu)
            if not step.tool and before_answering:
                again = before_answering.pop(0)
                # It may give back a read that an earlier doubt took away, but never an action.
                left = [tool for tool in again.tools if tool in offer.tools or menu.is_read(tool.name)]
                offer = replace(again, tools=left)
            elif step.tool and (doubt := await self._doubt_about(step, raised, decoder)):
                raised.append(doubt)
                # What an earlier doubt took away stays away.
                offer = replace(doubt, tools=[tool for tool in doubt.tools if tool in offer.tools])
            else:
                return step
            await _think(decoder, sentences, offer)

    async def _doubt_about(self, step: Step, raised: list[Doubt], decoder: Decoder) -> Doubt | None:
        """The first doubt about a call that has not been raised in this step, and that the model does not dispel."""
        for doubt in doubts_about_call(step, self._prompt, self._menu):
            if doubt in raised or (len(raised) >= _MOST_DOUBTS and not doubt.unless):
                continue
            asked = f"{THOUGHT} {step.thought} {doubt.unless}"
            if not doubt.unless or await decoder.choice(asked, [" Yes", " No"]) != " Yes":
                return doubt
        return None

    def read_call(self, text: str) -> Step:
        """`text` is what follows `Action: {"name":`, or as much of it as has come."""
        if not (call := _CALL.match(text)):
            return Step()
        tool, arguments = call["name"], call["arguments"]
        if tool != self._reply.name:
            return Step(tool=tool, arguments=arguments.removesuffix("}"))
        if self._prompt.output_schema:
            return Step(answer=arguments.removesuffix("}"))
        return Step(answer=_text_so_far(arguments))

    def _grammar(self, offer: Doubt, opening: str, holds_answer: bool, constraints: bool) -> Grammar:
        """With `holds_answer` the model may choose to reply, and is stopped before it writes the answer."""
        rules = Rules(constraints=constraints)

        def call(tool: ToolSpec) -> str:
            return f'{literal(_named(tool.name))} {rules.document(tool.parameters)} "}}"'

        calls = [call(tool) for tool in offer.tools]
        if (offer.may_answer and self._menu.may_answer) or not calls:  # A grammar has to allow something.
            calls.append(literal(f' "{self._reply.name}",') if holds_answer else call(self._reply))
        return rules.grammar(either(calls), opening)

    def _last_thought(self) -> str:
        """That of the step before, unless the user has spoken since."""
        recent = takewhile(lambda message: not isinstance(message, User), reversed(self._prompt.messages))
        return next((message.thought for message in recent if isinstance(message, Assistant)), "")

    def _stems(self) -> Sequence[str]:
        made = calls_of_this_turn(self._prompt)
        if not made and not ends_with_state(self._prompt):  # With perceived state it need not look first.
            return _WANTS, "First I" if self._prompt.tools else "I think"
        if made and made[0].result.is_error:
            return _WANTS, "The error says", "So"
        return _WANTS, _READING, "So"  # After "So I", it acts when it should not.

    def _system(self) -> str:
        prompt = self._prompt
        tools = "\n".join(signature(tool) for tool in (*prompt.tools, _without_choices(self._reply)))
        paragraphs = prompt.instructions.split("\n\n")
        if prompt.output_schema:  # The signature of `reply` says the same as this paragraph, in fewer tokens.
            schema = json.dumps(prompt.output_schema, separators=(",", ":"), ensure_ascii=False)
            paragraphs = [paragraph for paragraph in paragraphs if not paragraph.endswith(schema)]
        examples = _TYPED_ANSWERS if prompt.output_schema else _ANSWERS_IN_TEXT
        advice = (_WITH_TOOLS + examples).format(reply=self._reply.name) if prompt.tools else ""
        return "\n\n".join([f"{_METHOD}{advice}Tools:\n{tools}", *filter(None, paragraphs)])

    def _write_reply(self, reply: Assistant) -> Iterator[str]:
        """Just as the model wrote it, so that the engine's cache of the prompt still holds."""
        calls = [(call.name, call.arguments) for call in reply.calls]
        if reply.text and not calls:
            calls = [(self._reply.name, self._answer_as_arguments(reply.text))]
        lines = [f"{_ACTION}{_named(name)}{arguments}}}" for name, arguments in calls]
        yield from plain("\n".join([f"{THOUGHT} {thought_of(reply)}".rstrip(), *lines]))

    def _answer_as_arguments(self, answer: str) -> str:
        if self._prompt.output_schema:
            return answer if answer.startswith("{") else f'{{"value": {answer}}}'
        return json.dumps({"text": answer}, ensure_ascii=False)


async def _think(decoder: Decoder, sentences: list[str], offer: Doubt) -> None:
    """Add a sentence that begins with each of the offer's stems."""
    for stem in offer.stems:
        if decoder.cut:
            return
        opening = " ".join([THOUGHT, *sentences, quotable(stem)])
        endings = [f" {quotable(ending)}." for ending in offer.endings.get(stem, ())]
        rest = await (decoder.choice(opening, endings) if endings else decoder.sentence(opening))
        sentences.append(quotable(stem) + rest)


def _text_so_far(arguments: str) -> str:
    """The text in the arguments of `reply`, which may be unfinished."""
    try:
        so_far = from_json(arguments, allow_partial="trailing-strings")
    except ValueError:  # Nothing has come yet, or the engine has refused the grammar and writes freely.
        return ""
    text = so_far.get("text") if isinstance(so_far, dict) else None
    return text.strip() if isinstance(text, str) else ""


def _without_choices(reply: ToolSpec) -> ToolSpec:
    """Their values are shown only after the model has thought about them: see `answer_doubts.py`."""
    fields = dict(reply.parameters.get("properties", {}))
    for name in choice_fields(reply.parameters):
        fields[name] = {"type": "string", "description": fields[name].get("description", "")}
    return replace(reply, parameters=reply.parameters | {"properties": fields})


def _named(tool: str) -> str:
    return f' {json.dumps(tool)}, "arguments": '
