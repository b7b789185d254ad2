"""What an HTTP error says: why, and whether and when to try again."""

import json
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

from sql_surgeon.llm.transport import Response

_PASSING = (408, 409, 429, 498)  # 498 is Groq's "no capacity"
_BILLING = ("insufficient_quota", "enforced_spend_limit_reached")
_NUMBER = r"\d{1,9}(?:\.\d+)?"


def may_pass(response: Response) -> bool:
    if response.headers.get("x-should-retry") == "false":
        return False
    passing = response.status in _PASSING or response.status >= 500
    return passing and not any(word in response.text for word in _BILLING)


def asked_wait(response: Response) -> float:
    """In seconds. Gemini gives it in the body."""
    if re.fullmatch(_NUMBER, ms := response.headers.get("retry-after-ms", "")):
        return float(ms) / 1000
    if re.fullmatch(_NUMBER, after := response.headers.get("retry-after", "")):
        return float(after)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(after).timestamp() - time.time()
    delay = re.search(rf'"retryDelay"\s*:\s*"({_NUMBER})s"', response.text)
    return float(delay[1]) if delay else 0


def reason(response: Response) -> str:
    if response.status in (401, 403):  # whose bodies quote the key
        return "the key was refused; check llm_api_key_file or LLM_API_KEY"
    if 300 <= response.status < 400:
        return "a redirect is not followed; set llm_base_url to the final address"
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        document = json.loads(response.text)
        document = document[0] if isinstance(document, list) else document
        error = document.get("error", document)
        return error if isinstance(error, str) else str(error["message"])
    return "check llm_base_url" if response.status == 404 else "it gave no reason"
