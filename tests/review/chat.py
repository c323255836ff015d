"""Short ways to write a transcript in the OpenAI chat format."""

import json

from surefoot.review.diagnosis import examine
from surefoot.review.transcripts import trace_of


def user(text):
    return [{"role": "user", "content": text}]


def say(text):
    return [{"role": "assistant", "content": text}]


def call(tool, result, **arguments):
    """A call and its result. Every call has the same id, as in many real logs."""
    asked = {"id": "c", "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    text = result if isinstance(result, str) else json.dumps(result)
    return [
        {"role": "assistant", "content": None, "tool_calls": [asked]},
        {"role": "tool", "tool_call_id": "c", "content": text},
    ]


def chat(*turns):
    return [message for turn in turns for message in turn]


def findings(*turns):
    return examine(trace_of(chat(*turns)))
