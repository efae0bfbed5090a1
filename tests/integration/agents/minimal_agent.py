"""An ACP agent with as little as the protocol allows, and with the habit that its arguments name.

It replies with the prompt that it got, as JSON. It has no modes, and calls every session "1".
"""

import json
import os
import signal
import subprocess
import sys
import time

HABITS = set(sys.argv[1:])
EFFORTS = {"small": [], "large": ["low", "high"]}
chosen = {"model": "small", "effort": "low"}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, /, **fields):
    send(method="session/update", params={"sessionId": "1", "update": {"sessionUpdate": kind, **fields}})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def ask_permission(kind, meanwhile=lambda: None):
    options = [
        {"optionId": each, "name": each, "kind": each}
        for each in ("allow_always", "reject_once", "allow_once")
    ]
    call = {"toolCallId": "asked", "title": "Something", "kind": kind}
    send(
        id="asked",
        method="session/request_permission",
        params={"sessionId": "1", "toolCall": call, "options": options},
    )
    meanwhile()
    return json.loads(input())["result"]["outcome"]["optionId"]


def submit_like_claude():
    """It asks first, and only then sends the plan's text and the end of the model's reply."""

    def end_the_reply():
        update("tool_call_update", toolCallId="asked", rawInput={"plan": "1. Think."})
        if "stalls" not in HABITS:
            update("usage_update", used=110, size=1000)

    update("usage_update", used=100, size=1000)
    say("Here is my plan.")
    update("tool_call", toolCallId="asked", title="Approve", kind="switch_mode", _meta={"claudeCode": {}})
    ask_permission("switch_mode", end_the_reply)
    update("tool_call_update", toolCallId="asked", status="failed")
    return {"result": {"stopReason": "cancelled", "usage": {"totalTokens": 110, "outputTokens": 10}}}


def config_options():
    offers = [("model", "model", list(EFFORTS)), ("effort", "thought_level", EFFORTS[chosen["model"]])]
    return [
        {"type": "select", "id": name, "name": name, "category": category, "currentValue": chosen[name]}
        | {"options": [{"value": each, "name": f"{each.title()} 2"} for each in values]}
        for name, category, values in offers
        if values and "chooses" in HABITS
    ]


def answer(prompt):
    if "chooses" in HABITS:
        say(f"{chosen['model']} {chosen['effort']}")
        return {"result": {"stopReason": "end_turn"}}
    if "fills" in HABITS and prompt == "Again.":
        return {"result": {"stopReason": "max_tokens"}}
    if "fails" in HABITS:
        return {"error": json.loads(prompt)}
    if "plans" in HABITS:
        return submit_like_claude()
    if "blames" in HABITS:
        update("tool_call", toolCallId="t", title="Build", status="in_progress", rawOutput="Half built.\n")
        input()  # the cancel
        update("tool_call_update", toolCallId="t", status="failed", rawOutput="The user rejected it.")
        return {"result": {"stopReason": "cancelled"}}
    if "deaf" in HABITS:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        say("Not listening.")
        time.sleep(600)
    while "endless" in HABITS:
        say("More. ")
        time.sleep(0.01)
    while "flood" in HABITS:
        say("x" * 100_000)
    if "dies" in HABITS:
        subprocess.Popen(["sleep", "600"])  # keeps the pipes open
        sys.exit(f"Out of luck with {os.environ['MY_KEY']}")
    if "leaks" in HABITS:
        text = f"{os.environ['MY_KEY']} \0 \ud800 {'x' * 1_000_000} the end"
        update("tool_call", toolCallId="t", title=text, rawInput={"command": text})
        update("tool_call_update", toolCallId="t", status="failed", rawOutput=text)
    if "spells" in HABITS:
        for letter in f"It is {os.environ['MY_KEY']}, not a-k":
            say(letter)
        return {"result": {"stopReason": "max_tokens"}}
    say(ask_permission("edit") if "asks" in HABITS else json.dumps(prompt))
    return {"result": {"stopReason": "end_turn"}}


print("A banner that is not JSON", flush=True)
for line in sys.stdin:
    match request := json.loads(line):
        case {"method": "initialize"}:
            able = {
                "loadSession": "loads" in HABITS,
                "_meta": {"autopilot/submitsPlans": "submits" in HABITS},
            }
            version = 99 if "futuristic" in HABITS else 1
            send(id=request["id"], result={"protocolVersion": version, "agentCapabilities": able})
        case {"method": "session/set_config_option", "params": {"configId": name, "value": value}}:
            chosen[name] = value
            send(id=request["id"], result={"configOptions": config_options()})
        case {"method": "session/new"} if "chooses" in HABITS:
            send(id=request["id"], result={"sessionId": "1", "configOptions": config_options()})
        case {"method": "session/new"}:
            send(id=request["id"], result={} if "malformed" in HABITS else {"sessionId": "1"})
        case {"method": "session/load"} if "forgets" in HABITS:
            send(id=request["id"], error={"code": -32002, "message": "Resource not found"})
        case {"method": "session/load"} if "chokes" in HABITS:
            sys.exit("The saved session is corrupt.")
        case {"method": "session/load"}:
            say("History.")
            send(id=request["id"], result=None)
        case {"method": "session/prompt"}:
            send(id=request["id"], **answer(request["params"]["prompt"][0]["text"]))
