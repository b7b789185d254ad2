"""A model server on loopback that says what a test tells it to, in any provider's format."""

import json
import threading
from collections import defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sql_surgeon.llm.prompt import Prompt

NAME = "scripted-1"
PROMPT_TOKENS, COMPLETION_TOKENS = 100, 7
_DEFAULTS = {
    "identify": {"bottlenecks": []},
    "advise": {
        "indexes": [],
        "statements": [],
        "rewrite": "",
        "rewrite_summary": "",
        "recommendations": [],
    },
    "review": {"verdict": "pass", "feedback": ""},
    "write": {"sql": ""},
    "repair": {"sql": ""},
    "health": {"status": "ok"},
}


@dataclass
class Raw:
    """An HTTP response as it stands."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


HANG, DRIP, FLOOD = object(), object(), object()


@dataclass
class Call:
    path: str
    headers: dict
    body: dict

    @property
    def texts(self):
        """The instructions and the message."""
        if "contents" in self.body:
            parts = (self.body["systemInstruction"], self.body["contents"][0])
            return [part["parts"][0]["text"] for part in parts]
        return [self.body.get("system"), *(m["content"] for m in self.body["messages"])][-2:]

    @property
    def step(self):
        return next(n for n in _DEFAULTS if Prompt(n, {}, {}).instructions == self.texts[0])

    @property
    def facts(self):
        return json.loads(self.texts[1])

    def reply(self, text):
        if self.path.endswith(":generateContent"):
            parts = [{"text": "hmm", "thought": True}, {"text": text}]
            return {
                "candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}],
                "modelVersion": NAME,
                "usageMetadata": {"promptTokenCount": PROMPT_TOKENS, "candidatesTokenCount": COMPLETION_TOKENS - 2, "thoughtsTokenCount": 2},
            }  # fmt: skip
        if self.path.endswith("/messages"):
            return {
                "content": [{"type": "thinking", "thinking": "hmm"}, {"type": "text", "text": text}],
                "stop_reason": "end_turn",
                "model": NAME,
                "usage": {"input_tokens": PROMPT_TOKENS - 10, "cache_read_input_tokens": 10, "output_tokens": COMPLETION_TOKENS},
            }  # fmt: skip
        return {
            "choices": [{"message": {"content": text}, "finish_reason": "stop"}],
            "model": NAME,
            "usage": {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": COMPLETION_TOKENS},
        }


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}/v1"
        self.calls = []
        self.called, self.abandoned, self.closing = (threading.Event() for _ in range(3))
        self._answers = defaultdict(list)

    @property
    def options(self):
        """For a superuser's call."""
        return {"llm_base_url": self.url, "llm_model": "scripted"}

    @property
    def steps(self):
        return [call.step for call in self.calls]

    @property
    def sent(self):
        return " ".join(call.texts[1] for call in self.calls)

    def facts(self, step):
        return [call.facts for call in self.calls if call.step == step]

    def on(self, step, *answers):
        """The last answer is repeated. Each is fields, text, a Raw, or a function of the Call."""
        self._answers[step] = list(answers)

    def answer(self, call):
        waiting = self._answers[call.step] or [{}]
        answer = waiting.pop(0) if len(waiting) > 1 else waiting[0]
        answer = answer(call) if callable(answer) else answer
        answer = json.dumps(_DEFAULTS[call.step] | answer) if isinstance(answer, dict) else answer
        return Raw(200, call.reply(answer)) if isinstance(answer, str) else answer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        call = Call(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        self.server.calls.append(call)
        answer = self.server.answer(call)
        self.server.called.set()
        with suppress(OSError):
            (self._send if isinstance(answer, Raw) else self._stall)(answer)
        if not isinstance(answer, Raw):
            self.server.abandoned.set()

    def _send(self, answer):
        body = answer.body if isinstance(answer.body, str) else json.dumps(answer.body)
        self.send_response(answer.status)
        for name, value in {"Content-Length": len(body.encode()), **answer.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body.encode())

    def _stall(self, how):
        if how is HANG:
            self.rfile.read(1)  # until the client hangs up
            return
        self.send_response(200)
        self.end_headers()
        while not self.server.closing.wait(0.05 if how is DRIP else 0):
            self.wfile.write(b" " * (1 if how is DRIP else 65536))

    def log_message(self, *_):
        pass


@contextmanager
def scripted_model(tls=None):
    with ScriptedModel(tls) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
            thread.join()


@pytest.fixture
def model():
    with scripted_model() as server:
        yield server
