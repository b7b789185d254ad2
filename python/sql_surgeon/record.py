"""The result of a call. Every report is a view of it."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from sql_surgeon.errors import SqlError

Evidence = Literal["estimated", "sampled", "measured"]
Source = Literal["rules", "model"]
AdviceKind = Literal["extension", "index", "statistics", "setting", "rewrite", "drop"]
ADVICE_ORDER: tuple[AdviceKind, ...] = (
    "extension",
    "index",
    "statistics",
    "setting",
    "rewrite",
    "drop",
)


@dataclass(frozen=True)
class Finding:
    kind: str
    node: str
    share: float | None  # of the time, or of the cost if the query did not run
    problem: str
    action: str
    node_id: int | None = None  # its place in the plan, depth first from 1


@dataclass(frozen=True)
class Recommendation:
    kind: AdviceKind
    evidence: Evidence
    message: str
    sql: str
    relation: str | None = None
    bytes: int | None = None
    source: Source = "rules"


@dataclass(frozen=True)
class Benchmark:
    evidence: Evidence
    data: str  # what was timed on
    ms_before: float
    ms_after: float
    plan_before: Any  # None if it did not finish, and then ms_before is where it was stopped
    plan_after: Any


@dataclass(frozen=True)
class ModelUse:
    model: str
    prompt_tokens: int = 0
    completion_tokens: int = 0
    ms: float = 0


@dataclass(frozen=True)
class Attempt:
    """One round of the model's advice, and what came of it."""

    recommendations: tuple[str, ...]
    indexes: tuple[str, ...]
    rewrite: str | None
    results: tuple[str, ...]  # what PostgreSQL showed
    verdict: Literal["pass", "retry"]
    feedback: str | None
    cost: float | None = None  # with the part of it that was verified
    adopted: bool = False


@dataclass(frozen=True)
class Diagnosis:
    original_sql: str | None
    ddl: str | None = None
    run_benchmark: bool = False
    id: int | None = None
    status: Literal["success", "error", "timeout"] = "success"
    summary: str = ""
    query: str | None = None  # as it was read, and planned
    explain_output: Any = None
    explain_after: Any = None
    timed: bool = False  # the shares of the findings are of time
    findings: tuple[Finding, ...] = ()
    recommendations: tuple[Recommendation, ...] = ()
    benchmark: Benchmark | None = None
    notes: tuple[str, ...] = ()
    verdict: Literal["pass", "retry"] | None = None
    feedback: str | None = None
    retry_count: int = 0
    error: SqlError | None = None
    cost_before: float | None = None
    cost_after: float | None = None
    ms_before: float | None = None
    ms_after: float | None = None
    elapsed_ms: float = 0
    model: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    model_ms: float | None = None
    model_error: str | None = None  # its kind
    attempts: tuple[Attempt, ...] = ()

    def with_model(self, use: ModelUse | None, error: str | None) -> "Diagnosis":
        if not use:
            return replace(self, model_error=error)
        return replace(
            self,
            model=use.model,
            prompt_tokens=use.prompt_tokens,
            completion_tokens=use.completion_tokens,
            model_ms=use.ms,
            model_error=error,
        )
