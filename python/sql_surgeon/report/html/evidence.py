"""How each piece of advice is known, and what was tried and set aside."""

from collections.abc import Iterator

from sql_surgeon.record import Benchmark
from sql_surgeon.report.html.code import code, inline
from sql_surgeon.report.html.markup import (
    Content,
    Document,
    Html,
    badge,
    facts,
    section,
    table,
    tag,
)
from sql_surgeon.report.sentences import benchmark_text
from sql_surgeon.units import counted, duration, number, size

_MEANINGS = {
    "estimated": "judged by plans and row counts; nothing was built",
    "sampled": "built and timed on a temporary copy",
    "measured": "timed on the real tables",
}


def evidence(document: Document) -> Html:
    advice, trial = document["recommendations"], document["benchmark_result"]
    used = [kind for kind in _MEANINGS if any(item["evidence"] == kind for item in advice)]
    return section(
        "evidence",
        "The evidence",
        table("advice", ("Advice", "Why", "Size", "Known as"), map(_advice_row, advice)),
        tag("p.legend", (tag("span", badge(kind), " ", _MEANINGS[kind]) for kind in used))
        if used
        else None,
        tag("p", benchmark_text(Benchmark(**trial))) if trial else None,
    )


def _advice_row(item: Document) -> list[Content]:
    return [
        "The rewritten query" if item["kind"] == "rewrite" else inline(item["sql"]),
        item["message"],
        size(item["bytes"]) if item["bytes"] else None,
        [
            badge(item["evidence"]),
            badge("plain", "from the model") if item["source"] == "model" else None,
        ],
    ]


def set_aside(document: Document) -> Html:
    rounds = {attempt["feedback"] for attempt in document["attempts"]}
    rejected = document["feedback"] if document["feedback"] not in rounds else None
    items = [tag("li", badge("rejected"), " ", rejected)] if rejected else []
    items += [tag("li", note) for note in document["notes"]]
    return section("notes", "Rejected, skipped and noted", tag("ul", items) if items else None)


def model_rounds(document: Document) -> Html:
    if not (document["model"] or document["attempts"]):
        return Html()
    return section(
        "model",
        "The model's proposals",
        (_round(place, attempt) for place, attempt in enumerate(document["attempts"], 1)),
        tag("p.legend", "; ".join(_model_use(document))),
        aside=tag("span", "As proposed. Only the script is fit to run."),
    )


def _model_use(document: Document) -> Iterator[str]:
    if document["model"]:
        yield document["model"]
    if document["prompt_tokens"] or document["completion_tokens"]:
        sent, received = document["prompt_tokens"] or 0, document["completion_tokens"] or 0
        yield f"{counted(sent, 'token')} sent and {received:,} received"
    if document["model_ms"]:
        yield duration(document["model_ms"])
    if document["model_error"]:
        yield f"ended by an error ({document['model_error']})"


def _round(place: int, attempt: Document) -> Html:
    outcome = badge("plain", "not adopted") if attempt["verdict"] == "pass" else badge("rejected")
    statements = [
        *attempt["indexes"],
        *(attempt.get("statements") or ()),
        *filter(None, [attempt["rewrite"]]),
    ]
    return tag(
        "article",
        tag("h3", f"Round {place} ", badge("new", "adopted") if attempt["adopted"] else outcome),
        facts(
            [
                ("It said", [tag("p", text) for text in attempt["recommendations"]]),
                ("It proposed", [code(sql) for sql in statements]),
                ("PostgreSQL showed", [tag("p", text) for text in attempt["results"]]),
                ("Cost", None if attempt["cost"] is None else number(attempt["cost"])),
                ("It was told", attempt["feedback"]),
            ]
        ),
    )
