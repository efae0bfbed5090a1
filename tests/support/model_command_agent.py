"""A tiny coding agent that is a plain command: `python THIS BASE_URL`, with the prompt on standard input."""

import json
import os
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

SHELL = {"type": "function", "function": {"name": "shell"}}


def ask(messages):
    connection = HTTPConnection(urlsplit(sys.argv[1]).netloc)
    connection.request("POST", "/v1/chat/completions", json.dumps({"messages": messages, "tools": [SHELL]}))
    response = connection.getresponse()
    if response.status != 200:
        print(f"HTTP {response.status}", file=sys.stderr)
        sys.exit(os.EX_TEMPFAIL if response.status == 429 else 1)
    return json.load(response)["choices"][0]["message"]


if __name__ == "__main__":
    messages = [{"role": "user", "content": sys.stdin.read()}]
    while calls := (reply := ask(messages)).get("tool_calls"):
        command = json.loads(calls[0]["function"]["arguments"])["command"]
        messages += [reply, {"role": "tool", "content": subprocess.getoutput(command)}]
    print(reply["content"])
