CREATE TABLE departments (
    department_id integer PRIMARY KEY,
    name text NOT NULL UNIQUE,
    building text NOT NULL,
    budget integer NOT NULL
);
COMMENT ON COLUMN departments.name IS 'Such as Physics or Computer Science.';

CREATE TABLE professors (
    professor_id integer PRIMARY KEY,
    department_id integer NOT NULL REFERENCES departments,
    first_name text NOT NULL,
    last_name text NOT NULL,
    title text NOT NULL,
    salary integer NOT NULL,
    hire_date date NOT NULL
);
COMMENT ON COLUMN professors.title IS 'assistant, associate or full.';

CREATE TABLE students (
    student_id integer PRIMARY KEY,
    first_name text NOT NULL,
    last_name text NOT NULL,
    email text NOT NULL UNIQUE,
    entry_year integer NOT NULL,
    major_id integer REFERENCES departments,
    advisor_id integer REFERENCES professors
);
COMMENT ON COLUMN students.major_id IS 'The department of the student''s major. NULL if undeclared.';

CREATE TABLE courses (
    course_id integer PRIMARY KEY,
    department_id integer NOT NULL REFERENCES departments,
    code text NOT NULL UNIQUE,
    title text NOT NULL,
    credits integer NOT NULL
);
COMMENT ON COLUMN courses.code IS 'Such as PHY101.';

CREATE TABLE prerequisites (
    course_id integer REFERENCES courses,
    required_course_id integer REFERENCES courses,
    PRIMARY KEY (course_id, required_course_id)
);

CREATE TABLE sections (
    section_id integer PRIMARY KEY,
    course_id integer NOT NULL REFERENCES courses,
    professor_id integer NOT NULL REFERENCES professors,
    year integer NOT NULL,
    term text NOT NULL,
    capacity integer NOT NULL
);
COMMENT ON TABLE sections IS 'Each offering of a course.';
COMMENT ON COLUMN sections.term IS 'spring or fall.';

CREATE TABLE enrollments (
    student_id integer REFERENCES students,
    section_id integer REFERENCES sections,
    grade numeric(2, 1),
    PRIMARY KEY (student_id, section_id)
);
COMMENT ON COLUMN enrollments.grade IS 'From 0.0 to 4.0; 1.0 or more is a pass. NULL if the student withdrew.';
