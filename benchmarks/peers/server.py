"""A scripted stand-in for a Chat Completions server: python -m benchmarks.peers.server DELAY

The reply depends only on the task and on the number of tool results in the request:

    count to N      count(n=1) ... count(n=N), then "counted to N"
    pay once        pay(amount=100), then "done"

Requests are scanned as bytes, never parsed, so that the server is not what gets measured.
"""

import asyncio
import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager

TASK = re.compile(rb"count to (\d+)|pay once")
LENGTH = re.compile(rb"content-length:\s*(\d+)", re.IGNORECASE)


def call(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    made = {"id": f"call_{os.urandom(12).hex()}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [made]}


def message_for(request):
    task = TASK.search(request)
    # smolagents sends results as user text, and wants its answer as a call.
    smolagents = b'"final_answer"' in request
    marks = (rb"Observation:\n",) if smolagents else (b'"role":"tool"', b'"role": "tool"')
    results = sum(request.count(mark, task.end()) for mark in marks)
    if task[1] and results < int(task[1]):
        return call("count", n=results + 1)
    if not task[1] and not results:
        return call("pay", amount=100)
    answer = f"counted to {results}" if task[1] else "done"
    return call("final_answer", answer=answer) if smolagents else {"role": "assistant", "content": answer}


def response_to(request):
    message, tokens = message_for(request), len(request) // 4
    finish = "tool_calls" if "tool_calls" in message else "stop"
    body = json.dumps(
        {
            "id": f"chatcmpl-{os.urandom(12).hex()}",
            "object": "chat.completion",
            "created": 1700000000,
            "model": "stand-in",
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {"prompt_tokens": tokens, "completion_tokens": 10, "total_tokens": tokens + 10},
        }
    )
    return f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}"


class Connection(asyncio.Protocol):
    def __init__(self, delay):
        self.delay, self.received = delay, bytearray()

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.received += data
        head = self.received.find(b"\r\n\r\n") + 4
        if head < 4 or len(self.received) < head + int(LENGTH.search(self.received, 0, head)[1]):
            return
        response = response_to(bytes(self.received[head:])).encode()
        self.received.clear()
        if self.delay:
            asyncio.get_running_loop().call_later(self.delay, self.transport.write, response)
        else:
            self.transport.write(response)


async def serve(delay):
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Connection(delay), "127.0.0.1", 0, backlog=1024)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await server.serve_forever()


@contextmanager
def running(delay=0.0):
    """The base URL of a server in a process of its own, which takes `delay` seconds over each reply."""
    with subprocess.Popen(
        [sys.executable, __file__, str(delay)], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


if __name__ == "__main__":
    asyncio.run(serve(float(sys.argv[1])))
