"""An MCP server with one tool, which only says that it has sent a mail."""

import json
import sys

SENT = "The mail was sent."

if __name__ == "__main__":
    for line in sys.stdin:
        request = json.loads(line)
        results = {
            "initialize": {
                "protocolVersion": request.get("params", {}).get("protocolVersion"),
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "mail", "version": "1"},
            },
            "tools/list": {
                "tools": [{"name": "send", "description": "Send.", "inputSchema": {"type": "object"}}]
            },
            "tools/call": {"content": [{"type": "text", "text": SENT}]},
        }
        if "id" in request:
            result = results.get(request["method"])
            answer = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown."}}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
