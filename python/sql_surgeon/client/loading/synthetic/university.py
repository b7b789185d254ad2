"""A university's three years of teaching."""

from datetime import date
from itertools import product

from faker import Faker

from sql_surgeon.client.loading.synthetic.drawing import Tables, day_between, sometimes, weighted

_PROFESSORS, _STUDENTS = 36, 500
_NOT_TEACHING = 3
_NEVER_OFFERED = (7, 27, 42)
_YEARS = (2022, 2023, 2024)
_DEPARTMENTS = {
    **{"MAT": "Mathematics", "PHY": "Physics", "CSC": "Computer Science"},
    **{"BIO": "Biology", "HIS": "History", "ECO": "Economics"},
}
_LEVELS = {
    **{101: "Introduction to {}", 102: "Methods of {}", 201: "Intermediate {}"},
    **{202: "Applied {}", 301: "Advanced {}", 302: "Topics in {}", 401: "Research in {}"},
}
_GRADES = {"4.0": 4, "3.7": 4, "3.3": 5, "3.0": 5, "2.7": 4, "2.0": 3, "1.0": 2, "0.0": 2, None: 2}


def tables(fake: Faker) -> Tables:
    courses = product(enumerate(_DEPARTMENTS.items(), 1), _LEVELS.items())
    rows: Tables = {
        "departments": [
            (n, name, f"{fake.last_name()} Hall", fake.random.randint(700, 2500) * 1000)
            for n, name in enumerate(_DEPARTMENTS.values(), 1)
        ],
        "professors": [_professor(fake, number) for number in range(1, _PROFESSORS + 1)],
        "students": [_student(fake, number) for number in range(1, _STUDENTS + 1)],
        "courses": [
            (n, department, f"{prefix}{level}", title.format(name), fake.random.randint(2, 5))
            for n, ((department, (prefix, name)), (level, title)) in enumerate(courses, 1)
        ],
        **{table: [] for table in ("prerequisites", "sections", "enrollments")},
    }
    for course, department, *_ in rows["courses"]:
        lower = range(course - (course - 1) % len(_LEVELS), course)[-3:]
        required = fake.random.sample(lower, min(len(lower), fake.random.randint(1, 2)))
        rows["prerequisites"] += [(course, earlier) for earlier in required]
        if course not in _NEVER_OFFERED:
            _add_sections(fake, rows, course, department)
    return rows


def _professor(fake: Faker, number: int) -> tuple[object, ...]:
    return (
        number,
        (number - 1) % len(_DEPARTMENTS) + 1,
        fake.first_name(),
        fake.unique.last_name(),
        weighted(fake, {"assistant": 3, "associate": 3, "full": 4}),
        fake.random.randint(65_000, 190_000),
        day_between(fake, date(1995, 1, 1), date(2021, 12, 31)),
    )


def _student(fake: Faker, number: int) -> tuple[object, ...]:
    return (
        number,
        fake.first_name(),
        fake.last_name(),
        fake.unique.email(domain="example.edu"),
        fake.random.randint(2020, _YEARS[-1]),
        sometimes(fake, 0.88, fake.random.randint(1, len(_DEPARTMENTS))),
        sometimes(fake, 0.8, fake.random.randint(1, _PROFESSORS)),
    )


def _add_sections(fake: Faker, rows: Tables, course: int, department: int) -> None:
    teachers = range(department, _PROFESSORS - _NOT_TEACHING + 1, len(_DEPARTMENTS))
    for year, term in product(_YEARS, ("spring", "fall")):
        if fake.boolean(40):
            continue
        section, capacity = len(rows["sections"]) + 1, fake.random.choice((20, 25, 30, 40))
        rows["sections"].append(
            (section, course, fake.random.choice(teachers), year, term, capacity)
        )
        entered = [student[0] for student in rows["students"] if student[4] <= year]
        for student in fake.random.sample(entered, min(capacity, fake.random.randint(8, 34))):
            rows["enrollments"].append((student, section, weighted(fake, _GRADES)))
