"""The same hand-written loop on the official OpenAI SDK."""

import json
from contextlib import asynccontextmanager

from openai import AsyncOpenAI

from benchmarks.peers.loops import API_KEY, MODEL, schema_of


@asynccontextmanager
async def open_agent(url, tool, database):
    tools = [schema_of(tool)]

    async def run(task, run_id, resume=False):
        messages = [{"role": "user", "content": task}]
        while True:
            reply = await client.chat.completions.create(model=MODEL, messages=messages, tools=tools)
            message = reply.choices[0].message
            if not message.tool_calls:
                return message.content
            messages.append(message.to_dict())
            for call in message.tool_calls:
                result = await tool(**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

    async with AsyncOpenAI(base_url=url, api_key=API_KEY) as client:
        yield run
