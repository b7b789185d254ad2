"""A shop's two years of orders."""

from datetime import date, timedelta
from decimal import Decimal

from faker import Faker

from sql_surgeon.client.loading.synthetic.drawing import (
    Tables,
    day_between,
    money,
    sometimes,
    weighted,
)

_CUSTOMERS, _PRODUCTS, _ORDERS = 300, 120, 1200
_UNSOLD = 6
_FIRST_DAY, _LAST_DAY = date(2023, 1, 1), date(2024, 12, 31)
_COUNTRIES = {"United States": 8, "Germany": 5, "France": 4, "Canada": 3, "Japan": 2, "Brazil": 2}
_STATUSES = {"delivered": 14, "shipped": 3, "pending": 1, "cancelled": 2}
_METHODS = {"card": 6, "paypal": 3, "transfer": 2, "voucher": 1}
_CATEGORIES = [
    (1, "Electronics", None),
    (2, "Home", None),
    (3, "Outdoors", None),
    (4, "Audio", 1),
    (5, "Computers", 1),
    (6, "Kitchen", 2),
    (7, "Furniture", 2),
    (8, "Camping", 3),
    (9, "Headphones", 4),
    (10, "Laptops", 5),
]


def tables(fake: Faker) -> Tables:
    rows: Tables = {
        "customers": [_customer(fake, number) for number in range(1, _CUSTOMERS + 1)],
        "categories": list(_CATEGORIES),
        "products": [_product(fake, number) for number in range(1, _PRODUCTS + 1)],
        **{table: [] for table in ("orders", "order_items", "payments", "reviews")},
    }
    for number in range(1, _ORDERS + 1):
        _add_order(fake, rows, number)
    return rows


def _customer(fake: Faker, number: int) -> tuple[object, ...]:
    return (
        number,
        fake.first_name(),
        fake.last_name(),
        fake.unique.email(),
        sometimes(fake, 0.8, fake.numerify("###-555-01##")),
        weighted(fake, _COUNTRIES),
        day_between(fake, date(2021, 1, 1), date(2024, 6, 30)),
        sometimes(fake, 0.3, fake.random.randrange(number) or None),
    )


def _product(fake: Faker, number: int) -> tuple[object, ...]:
    return (
        number,
        fake.random.randint(4, len(_CATEGORIES)),
        f"{fake.color_name()} {fake.unique.word().title()}",
        money(fake, 5, 600),
        sometimes(fake, 0.9, fake.random.randint(1, 200)) or 0,
        fake.boolean(10),
    )


def _add_order(fake: Faker, rows: Tables, order: int) -> None:
    customer, *_, signed_up, _ = fake.random.choice(rows["customers"])
    day, status = (
        day_between(fake, max(signed_up, _FIRST_DAY), _LAST_DAY),
        weighted(fake, _STATUSES),
    )
    sent = status in ("shipped", "delivered")
    shipped = day + timedelta(days=fake.random.randint(1, 9)) if sent else None
    rows["orders"].append((order, customer, day, shipped, status))
    total = Decimal(0)
    for product, _, _, price, *_ in fake.random.sample(
        rows["products"][:-_UNSOLD], fake.random.randint(1, 4)
    ):
        quantity = weighted(fake, {1: 6, 2: 3, 3: 1, 5: 1})
        unit_price = round(price * weighted(fake, {100: 7, 90: 2, 75: 1}) / 100, 2)
        rows["order_items"].append((order, product, quantity, unit_price))
        total += quantity * unit_price
        if status == "delivered" and fake.boolean(30):
            reviewer = weighted(fake, {customer: 19, fake.random.randint(1, _CUSTOMERS): 1})
            rating = weighted(fake, {1: 1, 2: 1, 3: 3, 4: 5, 5: 5})
            review = (
                reviewer,
                rating,
                sometimes(fake, 0.7, fake.sentence()),
                day + timedelta(days=20),
            )
            rows["reviews"].append((len(rows["reviews"]) + 1, product, *review))
    half = round(total / 2, 2)
    instalments = weighted(fake, {(total,): 40, (half, total - half): 6, (half,): 1})
    for month, amount in enumerate(instalments if sent else ()):
        payment = (day + timedelta(days=30 * month), weighted(fake, _METHODS), amount)
        rows["payments"].append((len(rows["payments"]) + 1, order, *payment))
