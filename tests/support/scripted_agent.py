"""An ACP agent that starts in milliseconds, for tests whose subject is not the agent.

It asks the scripted model at the URL in its argument what to do, and gets an `Act` as JSON.
"""

import json
import os
import select
import socket
import subprocess
import sys

HOST, PORT = sys.argv[1].removeprefix("http://").split(":")


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(session, what, **fields):
    send(method="session/update", params={"sessionId": session, "update": {"sessionUpdate": what, **fields}})


def ask(run):
    body = json.dumps({"model": "agent", "messages": [{"role": "user", "content": json.dumps(run)}]}).encode()
    with socket.create_connection((HOST.encode(), int(PORT))) as link:
        link.sendall(
            b"POST /v1/chat/completions HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
        )
        if link not in select.select([link, sys.stdin], [], [])[0]:
            return None  # cancelled
        reply = link.makefile("rb").read().partition(b"\r\n\r\n")[2]
    return json.loads(json.loads(reply)["choices"][0]["message"]["content"])


def perform(session, act):
    if act["shell"]:
        update(session, "tool_call", toolCallId="1", title=act["shell"], kind="execute", status="in_progress")
        done = subprocess.run(
            act["shell"], shell=True, capture_output=True, text=True, stdin=subprocess.DEVNULL
        )
        output = [{"type": "content", "content": {"type": "text", "text": done.stdout + done.stderr}}]
        status = "failed" if done.returncode else "completed"
        update(session, "tool_call_update", toolCallId="1", status=status, content=output)
    if act["crash"]:
        sys.exit(act["crash"])
    for piece in filter(None, act["say"].split("|")):
        update(session, "agent_message_chunk", content={"type": "text", "text": piece})
    if act["plan"] or act["drafting"]:
        update(session, "current_mode_update", currentModeId="plan")
    if act["plan"]:
        call = {
            "toolCallId": "2",
            "title": "Submit the plan",
            "kind": "switch_mode",
            "rawInput": {"plan": act["plan"]},
        }
        options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
        send(
            id=0,
            method="session/request_permission",
            params={"sessionId": session, "toolCall": call, "options": options},
        )
        sys.stdin.readline()


def main():
    mode = "work"
    modes = {
        "currentModeId": mode,
        "availableModes": [{"id": each, "name": each} for each in ("work", "plan")],
    }
    for line in sys.stdin:
        message = json.loads(line)
        params, result = message.get("params", {}), {}
        match message.get("method"):
            case "initialize":
                result = {"protocolVersion": 1, "agentCapabilities": {"sessionCapabilities": {"resume": {}}}}
            case "session/new":
                result = {"sessionId": os.urandom(8).hex(), "modes": modes}
            case "session/resume":
                result = {"modes": modes}
            case "session/set_mode":
                mode = params["modeId"]
            case "session/prompt":
                session, prompt = params["sessionId"], params["prompt"][0]["text"]
                act = ask(
                    {
                        "prompt": prompt,
                        "conversation": session,
                        "plan_mode": mode == "plan",
                        "folder": os.getcwd(),
                    }
                )
                if act is None:
                    send(id=message["id"], result={"stopReason": "cancelled"})
                    continue
                if act["limit_until"] is not None:
                    limit = {"status": "rejected", "resetsAt": act["limit_until"]}
                    error = {
                        "code": -32603,
                        "message": "quota",
                        "data": {"errorKind": "rate_limit", "rateLimit": limit},
                    }
                    send(id=message["id"], error=error)
                    continue
                perform(session, act)
                usage = {"inputTokens": act["tokens"], "outputTokens": 0, "totalTokens": act["tokens"]}
                result = {"stopReason": "end_turn", **({"usage": usage} if act["tokens"] else {})}
            case _:
                continue
        send(id=message["id"], result=result)


main()
