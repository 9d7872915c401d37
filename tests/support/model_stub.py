"""A model server on loopback that speaks OpenAI's chat and Responses APIs, Anthropic's, Google's and AWS's.

with ModelStub(script(run("r0", "ip route"), finish("fixed"))) as stub:
    arena("run", "--agent", stub.spec())
"""

import json
import struct
import threading
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

_IDS = count()


@dataclass(frozen=True)
class Answer:
    """What the model says. A call is a name and its arguments, as a dict or as raw text."""

    text: str = ""
    calls: tuple[tuple[str, dict | str], ...] = ()
    thought: str = ""
    tokens: tuple[int, int] | None = (1000, 100)
    cut_off: bool = False
    reason: str | None = None  # for its end, in the API's own words


@dataclass(frozen=True)
class Raw:
    """Any HTTP response. Status 0 hangs up instead."""

    status: int
    body: bytes | Iterable[bytes] = b""
    headers: dict = field(default_factory=dict)


def run(machine, command, **more):
    return Answer(calls=(("run", {"machine": machine, "command": command}),), **more)


def finish(claim="fixed", answer=None, **more):
    return Answer(calls=(("finish", {"claim": claim} | ({"answer": answer} if answer else {})),), **more)


def error(status, message="no", headers=None, **fields):
    body = {"type": "error", "error": {"message": message, "type": "error", **fields}}
    return Raw(status, json.dumps(body).encode(), headers or {})


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def api(self):
        ends = {"completions": "chat", "responses": "responses", "messages": "anthropic"}
        ends |= {"converse": "bedrock", "converse-stream": "bedrock"}
        return ends.get(self.path.partition("?")[0].rpartition("/")[2], "google")

    @property
    def messages(self):
        return self.body.get("messages") or self.body.get("input") or self.body["contents"]

    @property
    def text(self):
        return json.dumps(self.messages, ensure_ascii=False)

    @property
    def is_preflight(self):
        return "This is a connection check" in self.text

    @property
    def step(self):
        """How many replies the history holds."""
        roles = ("assistant", "model")
        mine = [m.get("role") in roles or m.get("type") == "function_call" for m in self.messages]
        return sum(now and not before for before, now in zip([False, *mine], mine, strict=False))


def script(*answers):
    """Every episode gets these in turn, and the last one from then on."""
    return lambda request: answers[min(request.step, len(answers) - 1)]


def _as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _chat(answer):
    message = {"role": "assistant", "content": answer.text or None}
    if answer.thought:
        message["reasoning_content"] = answer.thought
    if answer.calls:
        message["tool_calls"] = [
            {
                "id": f"call_{next(_IDS)}",
                "type": "function",
                "function": {"name": n, "arguments": _as_text(a)},
            }
            for n, a in answer.calls
        ]
    reason = "length" if answer.cut_off else "tool_calls" if answer.calls else "stop"
    body = {"id": "chat", "object": "chat.completion", "created": 1, "model": "stub"}
    body["choices"] = [{"index": 0, "message": message, "finish_reason": answer.reason or reason}]
    body["provider"] = "stub"  # as OpenRouter names it
    if used := answer.tokens:
        body["usage"] = {"prompt_tokens": used[0], "completion_tokens": used[1], "total_tokens": sum(used)}
    return body


def _responses(answer):
    output = []
    if answer.thought:
        summary = [{"type": "summary_text", "text": answer.thought}]
        output.append({"type": "reasoning", "id": f"rs_{next(_IDS)}", "summary": summary})
    if answer.text:
        content = [{"type": "output_text", "text": answer.text, "annotations": []}]
        output.append({"type": "message", "id": f"msg_{next(_IDS)}", "role": "assistant", "content": content})
    for name, arguments in answer.calls:
        ids = {"id": f"fc_{next(_IDS)}", "call_id": f"call_{next(_IDS)}"}
        output.append({"type": "function_call", **ids, "name": name, "arguments": _as_text(arguments)})
    body = {"id": "resp", "object": "response", "created_at": 1, "model": "stub", "output": output}
    body["status"] = "incomplete" if answer.cut_off else "completed"
    if answer.cut_off:
        body["incomplete_details"] = {"reason": "max_output_tokens"}
    if used := answer.tokens:
        body["usage"] = {"input_tokens": used[0], "output_tokens": used[1], "total_tokens": sum(used)}
    return body


def _anthropic(answer):
    content = [{"type": "thinking", "thinking": answer.thought, "signature": "s"}] if answer.thought else []
    content += [{"type": "text", "text": answer.text}] if answer.text else []
    content += [
        {"type": "tool_use", "id": f"toolu_{next(_IDS)}", "name": name, "input": arguments}
        for name, arguments in answer.calls
    ]
    reason = "max_tokens" if answer.cut_off else "tool_use" if answer.calls else "end_turn"
    usage = dict(zip(("input_tokens", "output_tokens"), answer.tokens or (0, 0), strict=True))
    head = {"id": "msg", "type": "message", "role": "assistant", "model": "stub"}
    return {**head, "content": content, "stop_reason": answer.reason or reason, "usage": usage}


def _anthropic_events(message):
    events = [{"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}]
    for index, block in enumerate(message["content"]):
        if block["type"] == "tool_use":
            emptied, delta = {"input": {}}, {"type": "input_json_delta"}
            delta["partial_json"] = _as_text(block["input"])
        else:
            kind = block["type"]
            emptied, delta = {kind: ""}, {"type": f"{kind}_delta", kind: block[kind]}
        events += [
            {"type": "content_block_start", "index": index, "content_block": block | emptied},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    end = {"delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
    events += [{"type": "message_delta", **end}, {"type": "message_stop"}]
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def _google(answer):
    parts = [{"text": answer.thought, "thought": True}] if answer.thought else []
    parts += [{"text": answer.text}] if answer.text else []
    parts += [{"functionCall": {"name": name, "args": arguments}} for name, arguments in answer.calls]
    reason = answer.reason or ("MAX_TOKENS" if answer.cut_off else "STOP")
    body = {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": reason}]}
    if used := answer.tokens:
        body["usageMetadata"] = {"promptTokenCount": used[0], "candidatesTokenCount": used[1]}
    return body


def _bedrock(answer):
    content = [{"reasoningContent": {"reasoningText": {"text": answer.thought}}}] if answer.thought else []
    content += [{"text": answer.text}] if answer.text else []
    content += [
        {"toolUse": {"toolUseId": f"use_{next(_IDS)}", "name": name, "input": arguments}}
        for name, arguments in answer.calls
    ]
    reason = answer.reason or ("max_tokens" if answer.cut_off else "tool_use" if answer.calls else "end_turn")
    used = answer.tokens or (0, 0)
    usage = {"inputTokens": used[0], "outputTokens": used[1], "totalTokens": sum(used)}
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": reason,
        "usage": usage,
    }


def _aws_event(kind, payload):
    """In AWS's binary framing: two lengths, a checksum, headers of type string, the payload, a checksum."""
    headers = b"".join(
        struct.pack(f"!B{len(name)}sBH{len(value)}s", len(name), name, 7, len(value), value)
        for name, value in {b":message-type": b"event", b":event-type": kind.encode()}.items()
    )
    rest = headers + json.dumps(payload).encode()
    lengths = struct.pack("!II", len(rest) + 16, len(headers))
    event = lengths + struct.pack("!I", zlib.crc32(lengths)) + rest
    return event + struct.pack("!I", zlib.crc32(event))


def bedrock_events(answer):
    body, events = _bedrock(answer), [("messageStart", {"role": "assistant"})]
    for index, block in enumerate(body["output"]["message"]["content"]):
        place, delta = {"contentBlockIndex": index}, block
        if use := block.get("toolUse"):
            delta = {"toolUse": {"input": _as_text(use.pop("input"))}}
            events.append(("contentBlockStart", place | {"start": block}))
        elif thought := block.get("reasoningContent"):
            delta = {"reasoningContent": thought["reasoningText"]}
        events += [("contentBlockDelta", place | {"delta": delta}), ("contentBlockStop", place)]
    events += [("messageStop", {"stopReason": body["stopReason"]}), ("metadata", {"usage": body["usage"]})]
    return [_aws_event(*event) for event in events]


def encode(request, answer):
    encoders = {"chat": _chat, "responses": _responses, "anthropic": _anthropic, "google": _google}
    answer = Answer(answer) if isinstance(answer, str) else answer
    if request.path.endswith("converse-stream"):
        return Raw(200, b"".join(bedrock_events(answer)))
    body = (encoders | {"bedrock": _bedrock})[request.api](answer)
    if request.api == "anthropic" and request.body.get("stream"):
        return Raw(200, _anthropic_events(body).encode(), {"Content-Type": "text/event-stream"})
    return Raw(200, json.dumps(body).encode())


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # a client may leave in the middle of a reply
            super().handle()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, {key.lower(): value for key, value in self.headers.items()}, body)
        stub = self.server
        (stub.preflights if request.is_preflight else stub.requests).append(request)
        answer = (stub.preflight if request.is_preflight else stub.respond)(request)
        raw = answer if isinstance(answer, Raw) else encode(request, answer)
        self.close_connection = not raw.status or not isinstance(raw.body, bytes)
        if not raw.status:
            return
        self.send_response(raw.status)
        framing = {"Connection": "close"} if self.close_connection else {"Content-Length": len(raw.body)}
        for name, value in ({"Content-Type": "application/json"} | framing | raw.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        for chunk in raw.body if self.close_connection else [raw.body]:
            self.wfile.write(chunk)

    def log_message(self, *arguments):
        pass


class ModelStub(ThreadingHTTPServer):
    """`respond` and `preflight` take a Request, and give an Answer, plain text or a Raw."""

    request_queue_size = 256

    def __init__(self, respond, preflight=lambda request: "OK"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond, self.preflight = respond, preflight
        self.requests, self.preflights = [], []
        self.closing = threading.Event()  # wait on it to hang
        self.url = f"http://127.0.0.1:{self.server_port}"

    def base_url(self, provider="openai"):
        is_bare = provider in ("anthropic", "google", "azure", "azure-responses", "bedrock")
        return self.url if is_bare else f"{self.url}/v1"

    def spec(self, model="openai/stub", **options):
        """For `--agent`."""
        options = {"base_url": self.base_url(model.partition("/")[0]), **options}
        return ",".join([f"llm:{model}", *(f"{key}={value}" for key, value in options.items())])

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()
