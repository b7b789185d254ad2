"""Anthropic's Messages."""

from collections.abc import Mapping, Set
from typing import Any

from sql_surgeon.llm.endpoint import Endpoint
from sql_surgeon.llm.prompt import Prompt
from sql_surgeon.llm.providers.provider import MOST_TOKENS, Ending, Reply, tokens, without
from sql_surgeon.llm.transport import Request

OPTIONAL: Mapping[str, tuple[str, ...]] = {
    "temperature": ("temperature",),
    "schema": ("output_config", "output format", "output_format", "structured output"),
}
_OWN_URL = "https://api.anthropic.com/v1"
_VERSION = "2023-06-01"  # later ones take no temperature
_ENDINGS: dict[str, Ending] = {
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "refusal": "blocked",
}


def request(endpoint: Endpoint, prompt: Prompt, refused: Set[str]) -> Request:
    optional: dict[str, dict[str, Any]] = {
        "temperature": {"temperature": endpoint.temperature},
        "schema": {"output_config": {"format": {"type": "json_schema", "schema": prompt.schema}}},
    }
    return Request(
        f"{endpoint.base_url or _OWN_URL}/messages",
        {"anthropic-version": _VERSION, **({"x-api-key": endpoint.key} if endpoint.key else {})},
        {
            "model": endpoint.model,
            "max_tokens": MOST_TOKENS,
            "system": prompt.instructions,
            "messages": [{"role": "user", "content": prompt.message}],
            **without(optional, refused),
        },
    )


def reply(document: Any) -> Reply:
    usage = document.get("usage")
    return Reply(
        "".join(block["text"] for block in document["content"] if block["type"] == "text"),
        _ENDINGS.get(document.get("stop_reason"), "complete"),
        document.get("model"),
        tokens(usage, "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"),
        tokens(usage, "output_tokens"),
    )
