"""One module for each agent loop. The whole contract:

    @asynccontextmanager
    async def open_agent(url, tool, database):
        async def run(task, run_id, resume=False) -> str: ...
        yield run

`tool` is an async function with one int argument: `count`, a read, or `pay`, an action. A durable loop keeps its
runs in the file `database`, and with `resume` goes on with one that a killed process began.
"""

MODEL = "stand-in"
API_KEY = "unused"
MAX_STEPS = 5_000


def schema_of(tool):
    """For the loops that do not read type hints."""
    fields = {name: {"type": "integer"} for name in tool.__annotations__ if name != "return"}
    parameters = {"type": "object", "properties": fields, "required": list(fields)}
    function = {"name": tool.__name__, "description": tool.__doc__, "parameters": parameters}
    return {"type": "function", "function": function}
