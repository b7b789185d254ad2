"""Calls of the model: within llm_timeout, tried again where that can help, and counted."""

import json
import random
import re
import time
from dataclasses import replace
from typing import Any

from sql_surgeon.errors import ModelError
from sql_surgeon.llm import refusals
from sql_surgeon.llm.endpoint import endpoint_of
from sql_surgeon.llm.prompt import Prompt
from sql_surgeon.llm.providers import PROVIDERS
from sql_surgeon.llm.providers.provider import Reply
from sql_surgeon.llm.transport import POLL_SECONDS, Response, post
from sql_surgeon.record import ModelUse
from sql_surgeon.trials.session import Session
from sql_surgeon.units import clipped, duration

_MOST_RETRIES = 3
_FIRST_WAIT_SECONDS = 0.25
_LONGEST_ERROR = 300
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
_ENDINGS = {
    "truncated": "the reply was cut off at the model's limit on tokens",
    "blocked": "the provider blocked the reply",
}


class Model:
    """Every failure is a ModelError, and no text that it gives holds the key."""

    def __init__(self, session: Session, seconds: float | None = None) -> None:
        """`seconds` is for all its calls, and by default all that the session has left."""
        self._session = session
        self._until = session.elapsed + (session.remaining if seconds is None else seconds)
        self._endpoint = endpoint_of(session.settings)
        self._provider = PROVIDERS[self._endpoint.provider]
        self._refused: set[str] = set()
        self._sent_characters: set[str] = set()
        self.use = ModelUse(self._endpoint.model)

    def ask(self, prompt: Prompt) -> dict[str, Any]:
        session, started = self._session, time.monotonic()
        session.progress(f"waiting for the model ({prompt.name})")
        self._sent_characters.update(prompt.message)
        seconds = min(session.settings.llm_timeout, self._until - session.elapsed)
        try:
            answer = prompt.answer(self._text(self._accepted(prompt, started + seconds)))
        except ModelError as error:
            message = clipped(self._endpoint.without_key_parts(str(error)), _LONGEST_ERROR)
            if error.kind == "timeout":
                limit = (
                    "llm_timeout" if seconds == session.settings.llm_timeout else "total_timeout"
                )
                message = f"no whole reply came in {duration(max(0, seconds) * 1000)} ({limit})"
            raise ModelError(error.kind, self._storable(message)) from None
        finally:
            self.use = replace(self.use, ms=self.use.ms + (time.monotonic() - started) * 1000)
        return {
            name: self._storable(value) if isinstance(value, str) else [*map(self._storable, value)]
            for name, value in answer.items()
        }

    def _accepted(self, prompt: Prompt, until: float) -> Response:
        retries = 0
        while (seconds := until - time.monotonic()) > 0:
            request = self._provider.request(self._endpoint, prompt, self._refused)
            wait = _FIRST_WAIT_SECONDS * 2**retries * random.uniform(1, 1.5)
            try:
                response = post(request, seconds, self._session.db.check_cancel)
            except ModelError as error:
                failure, may_pass = error, error.kind == "unreachable"
            else:
                if response.status == 200:
                    return response
                if self._learns_from(response):
                    continue
                failure = ModelError("http", f"HTTP {response.status}: {refusals.reason(response)}")
                may_pass = refusals.may_pass(response)
                wait = max(wait, refusals.asked_wait(response))
            if not may_pass or retries == _MOST_RETRIES or time.monotonic() + wait >= until:
                raise failure
            self._sleep(wait)
            retries += 1
        raise ModelError("timeout", "no time was left")

    def _learns_from(self, response: Response) -> bool:
        """Whether the error names a part of the request that the next can leave out."""
        text = response.text.lower() if response.status in (400, 422) else ""
        for part, words in self._provider.OPTIONAL.items():
            if part not in self._refused and any(word in text for word in words):
                self._refused.add(part)
                return True
        return False

    def _sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            time.sleep(POLL_SECONDS)
            self._session.db.check_cancel()

    def _text(self, response: Response) -> str:
        reply = self._reply(response)
        named = isinstance(reply.model, str) and self._endpoint.without_key_parts(reply.model)
        self.use = replace(
            self.use,
            model=self._storable(clipped(named)) if named else self.use.model,
            prompt_tokens=self.use.prompt_tokens + reply.prompt_tokens,
            completion_tokens=self.use.completion_tokens + reply.completion_tokens,
        )
        if reply.ending != "complete":
            raise ModelError(reply.ending, _ENDINGS[reply.ending])
        return reply.text

    def _reply(self, response: Response) -> Reply:
        try:
            reply = self._provider.reply(json.loads(response.text))
            if isinstance(reply.text, str):
                return reply
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            pass
        raise ModelError("malformed", f"the reply is not in the {self._endpoint.provider} format")

    def _storable(self, text: str) -> str:
        """A database that is not UTF-8 is sure to hold only the characters that came from it."""
        text = self._endpoint.without_key(_UNPRINTABLE.sub("", text))
        if self._session.server.encoding == "UTF8":
            return text
        return "".join(c if c.isascii() or c in self._sent_characters else "?" for c in text)
