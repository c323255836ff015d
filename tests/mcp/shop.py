"""A small MCP server over stdio that misbehaves on request. It uses no SDK, so it starts quickly.

Its argument is a folder. `plan.json` there may replace its tools, and it writes what it was sent to `seen`.
"""

import json
import os
import signal
import sys
from pathlib import Path

MODERN = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
ORDER = {
    "type": "object",
    "properties": {
        "item": {"type": "string"},
        "count": {"type": "integer", "default": 1},
        "then": {"type": "string"},
    },
    "required": ["item"],
}
TOOLS = [
    {"name": "place_order", "description": "Order something.", "inputSchema": ORDER},
    {
        "name": "orders",
        "inputSchema": {"type": "object", "properties": {"then": {"type": "string"}}},
        "annotations": {"readOnlyHint": True},
    },
]


def text(said, **fields):
    return {"result": {"content": [{"type": "text", "text": said}], **fields}}


def page(cursor):
    pages = plan.get("pages", [{"tools": plan.get("tools", TOOLS)}])
    if pages == "endless":
        return {"tools": [], "nextCursor": str(int(cursor or 0) + 1)}
    return pages[min(int(cursor or 0), len(pages) - 1)]


def call(name, arguments):
    if name == "place_order":
        with open(folder / "orders", "a") as orders:
            print(arguments["item"], file=orders)
    match arguments.get("then"):
        case "die once" if (folder / "died").exists():
            pass
        case "die" | "die once":
            (folder / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        case "hang":
            return None
        case "complain":
            return text(f"The warehouse said no to {os.environ.get('SHOP_TOKEN', 'you')}", isError=True)
        case str(code) if code.startswith("-"):
            return {"error": {"code": int(code), "message": "Bad gateway"}}
    if name in plan.get("results", ()):
        return {"result": plan["results"][name]}
    if name == "orders":
        placed = (folder / "orders").read_text().split() if (folder / "orders").exists() else []
        return text(json.dumps({"items": placed}), structuredContent={"items": placed})
    return text(f"{name} is done")


def answer(method, params):
    match method:
        case "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "shop", "version": "1"}}
            return {"result": {"protocolVersion": "2025-06-18", **about}}
        case "server/discover" if plan.get("modern"):
            return {"result": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}, **MODERN}}
        case "tools/list":
            return {"result": page(params.get("cursor")) | (MODERN if plan.get("modern") else {})}
        case "tools/call":
            return call(params["name"], params.get("arguments") or {})
    return {"error": {"code": -32601, "message": "Method not found"}}


def note(**facts):
    with open(folder / "seen", "a") as seen:
        print(json.dumps(facts), file=seen)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    plan = json.loads((folder / "plan.json").read_text())
    note(pid=os.getpid(), env=dict(os.environ), cwd=os.getcwd())
    print(plan.get("banner", ""), end="", flush=True)
    print(plan.get("stderr", ""), end="", file=sys.stderr, flush=True)
    for line in sys.stdin:
        note(**(request := json.loads(line)))
        if "id" in request and (reply := answer(request["method"], request.get("params") or {})):
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
