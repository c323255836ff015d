"""Has the model write one step, in as many parts as its format asks for, within one limit on tokens."""

from collections.abc import Callable, Sequence

from surefoot.core.messages import Tokens
from surefoot.models.local.engine import Connection, Encoded
from surefoot.models.local.grammar import Grammar, Rules, either, literal
from surefoot.text import well_formed

# It holds no "<", so it cannot spell a tag such as <tool_response>, which a tokenizer matches even in plain text.
_LINE = Grammar(r"step: /[ ,'][^\n<]{1,300}\n/", delegates=False).starting_with()


class Decoder:
    def __init__(
        self, llama: Connection, prompt: Encoded, limit: int, on_answer: Callable[[str], None] | None
    ) -> None:
        self.tokens = Tokens()
        self.cut = False  # The limit came before the end of the last part.
        self._llama, self._prompt, self._limit, self._on_answer = llama, prompt, limit, on_answer
        self._sent = 0

    async def sentence(self, opening: str) -> str:
        """The rest of the sentence that `opening` ends in."""
        text = (await self._complete(opening, _LINE, stop=(". ", "\n"))).rstrip()
        return text if text.endswith((".", "?", "!")) else f"{text}."

    async def choice(self, opening: str, endings: Sequence[str]) -> str:
        """The one of `endings` with which the model goes on from `opening`."""
        grammar = Rules(constraints=False).grammar(either([literal(ending) for ending in endings]))
        return await self._complete(opening, grammar.starting_with())

    async def under(self, build: Callable[[bool], Grammar], answer_in: Callable[[str], str]) -> str:
        """What the model writes after the opening of a grammar. The answer within it is passed on as it comes.

        `build` makes the grammar, with or without the constraints on single values.
        """
        grammar = build(True)
        # Given a grammar that does not compile, llama.cpp decodes freely and reports nothing. So first see it
        # force one unlikely token. The prompt is then cached, and this costs next to nothing.
        if grammar.delegates:
            prompt = await self._opened(grammar.opening)
            probe = await self._llama.complete(prompt, grammar.starting_with("~"), 1)
            grammar = grammar if probe.text == "~" else build(False)

        def pass_on(written: str) -> None:
            if self._on_answer and (new := answer_in(written)[self._sent :]):
                self._sent += len(new)
                self._on_answer(new)

        return await self._complete(grammar.opening, grammar.starting_with(), pass_on)

    async def _complete(
        self,
        opening: str,
        grammar: str,
        on_text: Callable[[str], None] | None = None,
        stop: tuple[str, ...] = (),
    ) -> str:
        if (room := self._limit - self.tokens.output) <= 0:
            self.cut = True
            return ""
        part = await self._llama.complete(await self._opened(opening), grammar, room, on_text, stop=stop)
        self.tokens = Tokens(self.tokens.input or part.tokens.input, self.tokens.output + part.tokens.output)
        self.cut = part.cut
        return part.text

    async def _opened(self, opening: str) -> Encoded:
        """An opening may quote outside text, and not every special token begins with "<": [INST] is one."""
        if not opening:
            return self._prompt
        return [*self._prompt, *await self._llama.tokenize([well_formed(opening)])]
