"""What a provider's module must offer."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from sql_surgeon.llm.endpoint import Endpoint
from sql_surgeon.llm.prompt import Prompt
from sql_surgeon.llm.transport import Request

MOST_TOKENS = 16_000  # reasoning counts too

Ending = Literal["complete", "truncated", "blocked"]


@dataclass(frozen=True)
class Reply:
    text: str
    ending: Ending
    model: str | None  # a provider may serve another than the one asked for
    prompt_tokens: int
    completion_tokens: int


class Provider(Protocol):
    # The parts of a request that some models refuse, with the words by which an error names each.
    OPTIONAL: Mapping[str, tuple[str, ...]]

    def request(self, endpoint: Endpoint, prompt: Prompt, refused: Set[str]) -> Request: ...

    def reply(self, document: Any) -> Reply: ...


def tokens(usage: Mapping[str, Any] | None, *names: str) -> int:
    counts = ((usage or {}).get(name) for name in names)
    return sum(count for count in counts if isinstance(count, int) and 0 < count < 10**8)


def without(parts: Mapping[str, Mapping[str, Any]], refused: Set[str]) -> dict[str, Any]:
    return {k: v for name, part in parts.items() if name not in refused for k, v in part.items()}
