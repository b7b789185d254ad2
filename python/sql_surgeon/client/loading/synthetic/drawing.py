"""Random values that depend on the seed alone: not on today's date, nor on the time zone."""

from collections.abc import Mapping
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, TypeVar

from faker import Faker

Tables = dict[str, list[tuple[Any, ...]]]  # each after the tables that it refers to
Choice = TypeVar("Choice")


def day_between(fake: Faker, first: date, last: date) -> date:
    return first + timedelta(days=fake.random.randint(0, (last - first).days))


def money(fake: Faker, low: int, high: int) -> Decimal:
    return Decimal(fake.random.randint(low * 100, high * 100)).scaleb(-2)


def weighted(fake: Faker, weights: Mapping[Choice, int]) -> Choice:
    chosen: Choice = fake.random.choices(list(weights), list(weights.values()))[0]
    return chosen


def sometimes(fake: Faker, share: float, value: Choice) -> Choice | None:
    return value if fake.random.random() < share else None
