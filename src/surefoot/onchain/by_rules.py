"""Stands where the model would, and takes the best move that passes the rules. It costs nothing."""

import json
from collections.abc import Callable
from decimal import Decimal

from surefoot.models import Prompt, Reply, Tokens, ToolCall, ToolResult, User


class ByRules:
    name = "rules"
    window = None
    max_output = 256

    async def prepare(self) -> None:
        pass

    def cost(self, tokens: Tokens) -> Decimal:
        return Decimal(0)

    async def reply(self, prompt: Prompt, on_text: Callable[[str], None] | None) -> Reply:
        best, failed = None, False
        for message in prompt.messages:
            match message:
                case User(text=text) if '"move":' in text and "{" in text:
                    best = json.JSONDecoder().raw_decode(text[text.index("{") :])[0]["move"]
                case User():  # The verifier has sent an answer back.
                    failed = False
                case ToolResult(is_error=failed):
                    pass
        if failed or not isinstance(best, dict):
            return Reply(text="The move failed." if failed else "No move is left to make.", tokens=Tokens())
        name = "withdraw" if "withdraw" in best else "deposit"
        args = {"venue": best[name]} | {key: best[key] for key in ("amount", "to") if key in best}
        call = ToolCall(f"rules-{len(prompt.messages)}", name, json.dumps(args))
        return Reply(calls=(call,), tokens=Tokens())
