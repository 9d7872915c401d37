"""Runs a command beside a scripted model server, which speaks Anthropic's Messages and OpenAI's Responses.

Usage: coding_models.py SCRIPT LOG COMMAND...
SCRIPT is JSON: for each model, its replies in order. One is {"tool", "arguments"}, {"status", "error"} or
{"stop"}. After the last, the model says that it is done. LOG gets each request's body.
"""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

TOKENS_IN, TOKENS_OUT = 1000, 10


def messages(move, number, model):
    if "tool" in move:
        block = {
            "type": "tool_use",
            "id": f"toolu_{number}",
            "name": f"mcp__arena__{move['tool']}",
            "input": {},
        }
        delta = {"type": "input_json_delta", "partial_json": json.dumps(move["arguments"])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
    usage = {"input_tokens": TOKENS_IN, "output_tokens": 0}
    opened = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    stop = move.get("stop", "tool_use" if "tool" in move else "end_turn")
    return [
        {"type": "message_start", "message": opened | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": TOKENS_OUT}},
        {"type": "message_stop"},
    ]


def responses(move, number, model):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    if "tool" in move:
        item = {"type": "function_call", "call_id": f"call_{number}", "namespace": "mcp__arena"}
        item |= {"name": move["tool"], "arguments": json.dumps(move["arguments"])}
    if move.get("stop") == "model_context_window_exceeded":
        return [{"type": "response.failed", "response": {"error": {"code": "context_length_exceeded"}}}]
    if "stop" in move:
        reason = {"refusal": "content_filter", "max_tokens": "max_output_tokens"}[move["stop"]]
        return [{"type": "response.incomplete", "response": {"incomplete_details": {"reason": reason}}}]
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT, "total_tokens": TOKENS_IN + TOKENS_OUT}
    return [
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
    ]


def calls_in(body):
    if "messages" in body:
        parts = (
            part for each in body["messages"] if isinstance(each["content"], list) for part in each["content"]
        )
        return sum(part["type"] == "tool_use" for part in parts)
    return sum(item.get("type") == "function_call" for item in body["input"])


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def answer(self, status, text, kind="application/json"):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        self.answer(426 if self.headers["upgrade"] else 404, "{}")

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        speak = {"messages": messages, "responses": responses}.get(self.path.split("?")[0].split("/")[-1])
        if not speak:
            return self.answer(404, "{}")
        with self.server.turn:
            print(json.dumps(body), file=self.server.log, flush=True)
        number = calls_in(body)
        move = [*self.server.script.get(body["model"], [])[number:], {}][0]
        if "status" in move:
            return self.answer(move["status"], json.dumps({"type": "error", "error": move["error"]}))
        events = (
            f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in speak(move, number, body["model"])
        )
        return self.answer(200, "".join(events), "text/event-stream")


def main(script, log, *command):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.script, server.turn = json.loads(Path(script).read_text()), threading.Lock()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    with Path(log).open("w") as server.log:
        addresses = {"ANTHROPIC_BASE_URL": url, "OPENAI_BASE_URL": f"{url}/v1"}
        return subprocess.run(command, env=os.environ | addresses).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
