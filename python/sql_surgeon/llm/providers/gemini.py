"""Gemini's generateContent."""

from collections.abc import Mapping, Set
from typing import Any
from urllib.parse import quote

from sql_surgeon.llm.endpoint import Endpoint
from sql_surgeon.llm.prompt import Prompt
from sql_surgeon.llm.providers.provider import MOST_TOKENS, Ending, Reply, tokens, without
from sql_surgeon.llm.transport import Request

OPTIONAL: Mapping[str, tuple[str, ...]] = {
    "temperature": ("temperature",),
    "schema": ("jsonschema", "json_schema", "mimetype", "mime_type", "json mode"),
    "limit": ("maxoutputtokens", "max_output_tokens"),
}
_OWN_URL = "https://generativelanguage.googleapis.com/v1beta"
_ENDINGS: dict[str, Ending] = {"STOP": "complete", "MAX_TOKENS": "truncated"}


def request(endpoint: Endpoint, prompt: Prompt, refused: Set[str]) -> Request:
    optional: dict[str, dict[str, Any]] = {
        "temperature": {"temperature": endpoint.temperature},
        "schema": {"responseMimeType": "application/json", "responseJsonSchema": prompt.schema},
        "limit": {"maxOutputTokens": MOST_TOKENS},
    }
    model = quote(endpoint.model.removeprefix("models/"), safe="")
    return Request(
        f"{endpoint.base_url or _OWN_URL}/models/{model}:generateContent",
        {"x-goog-api-key": endpoint.key} if endpoint.key else {},
        {
            "systemInstruction": {"parts": [{"text": prompt.instructions}]},
            "contents": [{"role": "user", "parts": [{"text": prompt.message}]}],
            "generationConfig": without(optional, refused),
        },
    )


def reply(document: Any) -> Reply:
    blocked = document.get("promptFeedback", {}).get("blockReason")
    first = {} if blocked else document["candidates"][0]
    parts, usage = first.get("content", {}).get("parts", []), document.get("usageMetadata")
    return Reply(
        "".join(part.get("text", "") for part in parts if not part.get("thought")),
        _ENDINGS.get(first.get("finishReason", ""), "blocked"),
        document.get("modelVersion"),
        tokens(usage, "promptTokenCount"),
        tokens(usage, "candidatesTokenCount", "thoughtsTokenCount"),
    )
