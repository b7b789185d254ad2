"""Chat completions: OpenAI, Groq, vLLM, Ollama and llama.cpp."""

from collections.abc import Mapping, Set
from typing import Any

from sql_surgeon.llm.endpoint import Endpoint
from sql_surgeon.llm.prompt import Prompt
from sql_surgeon.llm.providers.provider import MOST_TOKENS, Ending, Reply, tokens, without
from sql_surgeon.llm.transport import Request

OPTIONAL: Mapping[str, tuple[str, ...]] = {
    "temperature": ("temperature",),
    "schema": ("response_format", "response format", "json_schema", "json_validate_failed"),
    "max_tokens": ("max_tokens", "maximum context length"),
    "max_completion_tokens": ("max_completion_tokens", "maximum context length"),
}
_OWN_URL = "https://api.openai.com/v1"
_ENDINGS: dict[str, Ending] = {"length": "truncated", "content_filter": "blocked"}


def request(endpoint: Endpoint, prompt: Prompt, refused: Set[str]) -> Request:
    # OpenAI's newer models refuse the old name, and Ollama ignores the new one.
    limit = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
    shape = {"name": prompt.name, "strict": True, "schema": prompt.schema}
    optional: dict[str, dict[str, Any]] = {
        "temperature": {"temperature": endpoint.temperature},
        "schema": {"response_format": {"type": "json_schema", "json_schema": shape}},
        limit: {limit: MOST_TOKENS},
    }
    messages = [
        {"role": "system", "content": prompt.instructions},
        {"role": "user", "content": prompt.message},
    ]
    return Request(
        f"{endpoint.base_url or _OWN_URL}/chat/completions",
        {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {},
        {"model": endpoint.model, "messages": messages, **without(optional, refused)},
    )


def reply(document: Any) -> Reply:
    first, usage = document["choices"][0], document.get("usage")
    message = first["message"]
    return Reply(
        message.get("content") or "",
        "blocked"
        if message.get("refusal")
        else _ENDINGS.get(first.get("finish_reason"), "complete"),
        document.get("model"),
        tokens(usage, "prompt_tokens"),
        tokens(usage, "completion_tokens"),
    )
