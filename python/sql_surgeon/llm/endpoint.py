"""Which model is called, where, and with what key."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from sql_surgeon import settings as registry
from sql_surgeon.errors import CallError, ModelError
from sql_surgeon.setting_types import URL
from sql_surgeon.settings import Settings

_LONGEST_KEY = 4096
_TELLING_PART = 8  # characters of a key
_HIDDEN = "[key]"


@dataclass(frozen=True)
class Endpoint:
    provider: str
    base_url: str | None  # None is the provider's own
    model: str
    temperature: float
    key: str | None = field(repr=False)

    def without_key(self, text: str) -> str:
        if not self.key:
            return text
        # A placeholder key, such as "none", is also a part of ordinary words.
        edge = r"\b" * (len(self.key) < _TELLING_PART and self.key.isalnum())
        return re.sub(edge + re.escape(self.key) + edge, _HIDDEN, text)

    def without_key_parts(self, text: str) -> str:
        """For errors, in which endpoints echo the start or the end of a key."""
        key, size = self.key or "", _TELLING_PART
        parts = {key[at : at + size] for at in range(len(key) - size + 1)}

        def hidden(match: re.Match[str]) -> str:
            word = match[0]
            windows = (word[at : at + size] for at in range(len(word) - size + 1))
            return word if parts.isdisjoint(windows) else _HIDDEN

        return re.sub(r"\S+", hidden, self.without_key(text))


def model_name(settings: Settings) -> str | None:
    """None if no model is to be consulted."""
    return (settings.llm_model or _variable("LLM_MODEL")) if settings.use_model else None


def endpoint_of(settings: Settings) -> Endpoint:
    if not (model := model_name(settings)):
        raise ModelError("unconfigured", "no model is configured, or use_model is off")
    try:
        url = settings.llm_base_url or registry.parse("llm_base_url", _variable("LLM_BASE_URL"))
    except CallError:  # whose message would show a password in the address
        raise ModelError("unconfigured", f"LLM_BASE_URL must be {URL.expected}") from None
    return Endpoint(settings.llm_provider, url, model, settings.llm_temperature, _key(settings))


def _variable(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


def _key(settings: Settings) -> str | None:
    path = settings.llm_api_key_file
    key = _read(Path(path)) if path else _variable("LLM_API_KEY")
    # requests would quote a malformed header, and so the key, in its error.
    if key is not None and not re.fullmatch(rf"[!-~]{{1,{_LONGEST_KEY}}}", key):
        raise ModelError(
            "unconfigured", f"{path or 'LLM_API_KEY'} must hold the key alone, as one line of ASCII"
        )
    return key


def _read(path: Path) -> str:
    try:
        if path.exists() and not path.is_file():  # opening a pipe would block for good
            raise ModelError("unconfigured", f"llm_api_key_file {path} is not a file")
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(2 * _LONGEST_KEY).strip()
    except OSError as error:
        raise ModelError(
            "unconfigured", f"llm_api_key_file {path} cannot be read: {error.strerror}"
        ) from None
