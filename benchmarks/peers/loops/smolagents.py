"""smolagents ToolCallingAgent, console output off. It is synchronous: one thread per run."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

from smolagents import LogLevel, OpenAIModel, Tool, ToolCallingAgent

from benchmarks.peers.loops import API_KEY, MAX_STEPS, MODEL, schema_of


@asynccontextmanager
async def open_agent(url, tool, database):
    names = schema_of(tool)["function"]["parameters"]["properties"]
    fields = {name: {"type": "integer", "description": name} for name in names}

    class SyncTool(Tool):
        name = tool.__name__
        description = tool.__doc__
        inputs = fields
        output_type = "string"
        skip_forward_signature_validation = True

        def forward(self, *args, **kwargs):
            try:  # The tools never suspend, so one send() finishes them without an event loop.
                tool(*args, **kwargs).send(None)
            except StopIteration as done:
                return done.value

    model = OpenAIModel(MODEL, api_base=url, api_key=API_KEY)
    tools = [SyncTool()]

    def run_sync(task):  # An agent holds its run's memory, so each run needs its own.
        return str(
            ToolCallingAgent(tools, model, verbosity_level=LogLevel.OFF, max_steps=MAX_STEPS).run(task)
        )

    async def run(task, run_id, resume=False):
        return await asyncio.get_running_loop().run_in_executor(threads, run_sync, task)

    with ThreadPoolExecutor(256) as threads:
        yield run
