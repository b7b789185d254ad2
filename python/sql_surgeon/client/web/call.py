"""One request's diagnosis, in a thread, for as long as someone waits for it."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from concurrent.futures import Executor
from contextlib import suppress

from fastapi import Request

from sql_surgeon.client.engine import Engine, Options, open_engine
from sql_surgeon.client.web.request import despite_stored_settings
from sql_surgeon.errors import QUERY_CANCELED, CallError, Cancelled
from sql_surgeon.record import Diagnosis
from sql_surgeon.report.html.markup import Document

_SECONDS_BETWEEN_LOOKS = 0.1


class Call:
    def __init__(
        self, threads: Executor, request: Request, dsn: str, diagnosis: Diagnosis, options: Options
    ) -> None:
        self._notices: deque[str] = deque()
        self._engine: Engine | None = None
        self._cancelled = False
        self.outcome = asyncio.wrap_future(threads.submit(self._run, dsn, diagnosis, options))
        self._watcher = asyncio.create_task(self._watch(request))

    def _run(self, dsn: str, diagnosis: Diagnosis, options: Options) -> Document:
        try:
            with open_engine(dsn, self._notices.append) as self._engine:
                if self._cancelled:
                    raise Cancelled("cancelled")
                options = despite_stored_settings(self._engine, options)
                return self._engine.diagnose(diagnosis, options)
        except Cancelled as cancel:
            raise CallError(QUERY_CANCELED, str(cancel)) from None

    async def _watch(self, request: Request) -> None:
        while not self.outcome.done() and not await request.is_disconnected():
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        self.cancel()
        with suppress(Exception):  # the request reports it, if it is still there
            await self.outcome

    def cancel(self) -> None:
        self._cancelled = True
        if self._engine and not self.outcome.done():
            self._engine.db.cancel()

    async def progress(self) -> AsyncIterator[str]:
        """Ends when the outcome is there."""
        while not self.outcome.done():
            await asyncio.wait([self.outcome], timeout=_SECONDS_BETWEEN_LOOKS)
            while self._notices:
                yield self._notices.popleft()
