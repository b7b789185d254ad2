"""What a request may ask for."""

import json
from typing import Any

from fastapi import HTTPException, Request
from pydantic import BaseModel, ConfigDict, ValidationError

from sql_surgeon import settings
from sql_surgeon.client.engine import Engine, Options
from sql_surgeon.errors import INSUFFICIENT_PRIVILEGE, CallError
from sql_surgeon.record import Diagnosis
from sql_surgeon.setting_types import Numeral, text_of
from sql_surgeon.text.statement import LONGEST_TEXT, require_size
from sql_surgeon.units import size

LONGEST_BODY = 3 * LONGEST_TEXT  # a query and its DDL, with their escapes
# A list of those allowed, so that a setting added later is closed until it is put here.
_OPEN_SETTINGS = frozenset(
    """execute execute_writes lock_timeout max_index_mb max_indexes other_params other_values
    param_types params query_timeout sandbox_rows search_timeout total_timeout trial
    use_model""".split()
)


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    original_sql: str
    ddl: str | None = None
    run_benchmark: bool | None = False
    options: dict[str, Any] | None = None


async def read_request(request: Request, fixed: Options) -> tuple[Diagnosis, Options]:
    """The options are the request's, with the server's `fixed` ones."""
    if request.headers.get("content-type", "").split(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "Send JSON, with Content-Type: application/json.")
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > LONGEST_BODY:
            raise HTTPException(413, f"A request may have {size(LONGEST_BODY)} at most.")
    body = _parsed(bytes(data))
    require_size(body.original_sql, "original_sql")
    require_size(body.ddl, "ddl")
    options = {name: text_of(value) for name, value in (body.options or {}).items()}
    for name, text in options.items():
        settings.parse(name, text)
        if name in fixed or name not in _OPEN_SETTINGS:
            raise CallError(INSUFFICIENT_PRIVILEGE, f'a request cannot set "{name}"')
    require_harmless(options)
    if body.run_benchmark and fixed.get("trial") == "none":
        raise CallError(INSUFFICIENT_PRIVILEGE, "this server runs no benchmark")
    diagnosis = Diagnosis(body.original_sql, body.ddl or None, bool(body.run_benchmark))
    return diagnosis, {**options, **fixed}


def _parsed(data: bytes) -> _Body:
    try:
        given = json.loads(data, parse_float=Numeral)
        json.dumps(given, ensure_ascii=False).encode()  # JSON can spell half a character
        body = _Body.model_validate(given)
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, e['loc'])) or 'The body'}: {e['msg']}." for e in error.errors()
        )
        raise HTTPException(422, " ".join(problems).replace(" or instance of _Body", "")) from None
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"The body is not valid JSON: {error}.") from None
    if "\0" in body.original_sql + (body.ddl or ""):
        raise HTTPException(422, "PostgreSQL's text cannot hold a NUL character.")
    return body


def require_harmless(options: Options) -> None:
    writes = settings.parse("execute_writes", options.get("execute_writes"))
    if writes or options.get("trial") == "in_place":
        raise CallError(
            INSUFFICIENT_PRIVILEGE,
            f"{'execute_writes' if writes else 'in_place'} cannot be turned on over HTTP",
            "Use psql or sql-surgeon diagnose.",
        )


def despite_stored_settings(engine: Engine, options: Options) -> Options:
    """Both are always spelled out, so no stored value can turn them on."""
    trial = "sandbox" if engine.stored_setting("trial") == "sandbox" else "none"
    return {"trial": trial, **options, "execute_writes": "false"}
