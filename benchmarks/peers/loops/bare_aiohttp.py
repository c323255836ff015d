"""The floor: a hand-written loop on aiohttp, with no validation, retries or limits."""

import json
from contextlib import asynccontextmanager

import aiohttp

from benchmarks.peers.loops import MODEL, schema_of


@asynccontextmanager
async def open_agent(url, tool, database):
    tools = [schema_of(tool)]

    async def run(task, run_id, resume=False):
        messages = [{"role": "user", "content": task}]
        while True:
            request = {"model": MODEL, "messages": messages, "tools": tools}
            async with session.post(f"{url}/chat/completions", json=request) as response:
                message = (await response.json())["choices"][0]["message"]
            if not message.get("tool_calls"):
                return message["content"]
            messages.append(message)
            for call in message["tool_calls"]:
                result = await tool(**json.loads(call["function"]["arguments"]))
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})

    connector = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(connector=connector, raise_for_status=True) as session:
        yield run
