-- These questions and their queries are model-written.

-- easy: How many students are there?
SELECT count(*) FROM students;

-- easy: Give the name and budget of each department, largest budget first.
SELECT name, budget FROM departments ORDER BY budget DESC;

-- easy: Give the code and title of each course that is worth 5 credits.
SELECT code, title FROM courses WHERE credits = 5;

-- easy: How many students have not declared a major?
SELECT count(*) FROM students WHERE major_id IS NULL;

-- easy: Give the first name and last name of each professor whose title is full.
SELECT first_name, last_name FROM professors WHERE title = 'full';

-- easy: What is the average salary of all professors, rounded to the nearest whole number?
SELECT round(avg(salary)) FROM professors;

-- easy: How many sections were offered in the fall of 2023?
SELECT count(*) FROM sections WHERE year = 2023 AND term = 'fall';

-- easy: List the distinct entry years of the students, earliest first.
SELECT DISTINCT entry_year FROM students ORDER BY entry_year;

-- easy: Give the last name and hire date of the professor who was hired most recently.
SELECT last_name, hire_date FROM professors ORDER BY hire_date DESC LIMIT 1;

-- easy: List the code of each course whose title begins with Advanced.
SELECT code FROM courses WHERE title LIKE 'Advanced%';

-- medium: Give the name of each department and the number of students who major in it.
SELECT d.name, count(*) FROM departments d JOIN students s ON s.major_id = d.department_id GROUP BY d.name;

-- medium: Give each title that professors hold, and the lowest and the highest salary of those who hold it.
SELECT title, min(salary), max(salary) FROM professors GROUP BY title;

-- medium: List the code of each course that has never had a section.
SELECT code FROM courses WHERE course_id NOT IN (SELECT course_id FROM sections);

-- medium: For each prerequisite rule, give the code of the course and the code of the course that it requires.
SELECT c.code, r.code FROM prerequisites p JOIN courses c USING (course_id) JOIN courses r ON r.course_id = p.required_course_id;

-- medium: Give the last name and number of advisees of each professor who advises more than 13 students.
SELECT p.last_name, count(*) FROM professors p JOIN students s ON s.advisor_id = p.professor_id
GROUP BY p.professor_id HAVING count(*) > 13;

-- medium: Give each year and the average grade of its sections' enrollments, rounded to 2 decimals, earliest year first.
SELECT s.year, round(avg(e.grade), 2) FROM sections s JOIN enrollments e USING (section_id) GROUP BY s.year ORDER BY s.year;

-- medium: List the section_id of each section with as many enrollments as its capacity, counting those who withdrew.
SELECT s.section_id FROM sections s JOIN enrollments USING (section_id) GROUP BY s.section_id HAVING count(*) = s.capacity;

-- medium: List the email of each student who has no enrollment.
SELECT email FROM students s WHERE NOT EXISTS (SELECT 1 FROM enrollments e WHERE e.student_id = s.student_id);

-- medium: Give the name of each department and the total credits of its courses.
SELECT d.name, sum(c.credits) FROM departments d JOIN courses c USING (department_id) GROUP BY d.name;

-- medium: How many students have both a major and an advisor, where the advisor belongs to another department than the major?
SELECT count(*) FROM students s JOIN professors p ON p.professor_id = s.advisor_id WHERE p.department_id <> s.major_id;

-- hard: A student's GPA is the average of their grades weighted by the courses' credits, leaving out withdrawals. Give the student_id and GPA, rounded to 2 decimals, of each student with at least 5 grades and an unrounded GPA above 3.4.
SELECT e.student_id, round(sum(e.grade * c.credits) / sum(c.credits), 2)
FROM enrollments e JOIN sections USING (section_id) JOIN courses c USING (course_id) WHERE e.grade IS NOT NULL
GROUP BY e.student_id HAVING count(*) >= 5 AND sum(e.grade * c.credits) / sum(c.credits) > 3.4;

-- hard: Give the name of each department and the percentage, from 0 to 100 and rounded to 1 decimal, of the enrollments in its courses that ended in withdrawal.
SELECT d.name, round(100.0 * count(*) FILTER (WHERE e.grade IS NULL) / count(*), 1)
FROM departments d JOIN courses USING (department_id) JOIN sections USING (course_id) JOIN enrollments e USING (section_id)
GROUP BY d.name;

-- hard: For each department, give its name, and the last name and salary of its best-paid professor.
SELECT d.name, p.last_name, p.salary FROM departments d JOIN professors p USING (department_id)
WHERE p.salary = (SELECT max(salary) FROM professors WHERE department_id = d.department_id);

-- hard: Give the last name of every professor and the number of sections that they taught in 2024, with 0 where there are none.
SELECT p.last_name, count(s.section_id)
FROM professors p LEFT JOIN sections s ON s.professor_id = p.professor_id AND s.year = 2024 GROUP BY p.professor_id;

-- hard: Give the name of each department and its budget less the total salary of its professors, largest remainder first.
SELECT d.name, d.budget - sum(p.salary) FROM departments d JOIN professors p USING (department_id)
GROUP BY d.department_id ORDER BY 2 DESC;

-- hard: List the student_id of each student who has a major and at least one enrollment, but none in a course of their major's department.
SELECT t.student_id
FROM students t JOIN enrollments USING (student_id) JOIN sections USING (section_id) JOIN courses c USING (course_id)
WHERE t.major_id IS NOT NULL GROUP BY t.student_id HAVING bool_and(c.department_id <> t.major_id);

-- hard: Give the student_id, the course's code and the number of enrollments, wherever a student enrolled in the same course at least 3 times.
SELECT e.student_id, c.code, count(*) FROM enrollments e JOIN sections USING (section_id) JOIN courses c USING (course_id)
GROUP BY e.student_id, c.code HAVING count(*) >= 3;

-- hard: List the code of each course that has had sections in both spring and fall of 2024.
SELECT c.code FROM courses c JOIN sections s USING (course_id) WHERE s.year = 2024
GROUP BY c.code HAVING count(DISTINCT s.term) = 2;

-- hard: List the code of each course whose average grade is higher than the average of all grades.
SELECT c.code FROM courses c JOIN sections USING (course_id) JOIN enrollments e USING (section_id)
GROUP BY c.code HAVING avg(e.grade) > (SELECT avg(grade) FROM enrollments);

-- hard: How many different students have enrolled in a section taught by their own advisor?
SELECT count(DISTINCT t.student_id) FROM students t JOIN enrollments USING (student_id) JOIN sections s USING (section_id)
WHERE s.professor_id = t.advisor_id;

-- extra_hard: List the code of each course that PHY401 requires, directly or through other prerequisites, once each.
WITH RECURSIVE needed AS (
    SELECT required_course_id AS course_id FROM prerequisites JOIN courses USING (course_id) WHERE code = 'PHY401'
    UNION SELECT p.required_course_id FROM prerequisites p JOIN needed USING (course_id)
)
SELECT code FROM needed JOIN courses USING (course_id);

-- extra_hard: For each course that has prerequisites, give its code and the number of steps in the longest chain of prerequisites below it, where a direct prerequisite is 1 step.
WITH RECURSIVE chain AS (
    SELECT course_id, required_course_id, 1 AS steps FROM prerequisites
    UNION ALL SELECT c.course_id, p.required_course_id, steps + 1 FROM chain c JOIN prerequisites p ON p.course_id = c.required_course_id
)
SELECT code, max(steps) FROM chain JOIN courses USING (course_id) GROUP BY code;

-- extra_hard: A student earns a course's credits once if they ever pass it. For each major, find the students with the most earned credits, keeping ties. Give the department's name, the student_id and the credits.
SELECT name, student_id, earned FROM (
    SELECT d.name, t.student_id, sum(c.credits) AS earned, rank() OVER (PARTITION BY d.name ORDER BY sum(c.credits) DESC) AS place
    FROM (SELECT DISTINCT student_id, course_id FROM enrollments JOIN sections USING (section_id) WHERE grade >= 1) passed
    JOIN courses c USING (course_id) JOIN students t USING (student_id) JOIN departments d ON d.department_id = t.major_id
    GROUP BY d.name, t.student_id
) ranked WHERE place = 1;

-- extra_hard: List the student_id of each student who has passed a course in every department.
SELECT e.student_id FROM enrollments e JOIN sections USING (section_id) JOIN courses c USING (course_id)
WHERE e.grade >= 1 GROUP BY e.student_id HAVING count(DISTINCT c.department_id) = (SELECT count(*) FROM departments);

-- extra_hard: List the student_id of each student whose plain average grade rose from 2022 to 2023, and again from 2023 to 2024.
SELECT e.student_id FROM enrollments e JOIN sections s USING (section_id) GROUP BY e.student_id
HAVING avg(grade) FILTER (WHERE year = 2022) < avg(grade) FILTER (WHERE year = 2023)
   AND avg(grade) FILTER (WHERE year = 2023) < avg(grade) FILTER (WHERE year = 2024);

-- extra_hard: Give the year, the term, its number of enrollments and the running total of enrollments, in time order. Spring comes before fall.
SELECT s.year, s.term, count(*), sum(count(*)) OVER (ORDER BY s.year, s.term = 'fall')
FROM sections s JOIN enrollments USING (section_id) GROUP BY s.year, s.term ORDER BY s.year, s.term = 'fall';

-- extra_hard: Give the student_id and the course's code, once each, wherever a student failed a course and passed it in a later term. Spring comes before fall.
WITH attempts AS (
    SELECT student_id, course_id, grade, year * 2 + (term = 'fall')::int AS time FROM enrollments JOIN sections USING (section_id)
)
SELECT DISTINCT student_id, c.code
FROM attempts failed JOIN attempts passed USING (student_id, course_id) JOIN courses c USING (course_id)
WHERE failed.grade < 1 AND passed.grade >= 1 AND passed.time > failed.time;

-- extra_hard: For each pair of students who share at least 4 sections, give the lower student_id, the higher student_id and the number of shared sections.
SELECT a.student_id, b.student_id, count(*)
FROM enrollments a JOIN enrollments b ON a.section_id = b.section_id AND a.student_id < b.student_id
GROUP BY 1, 2 HAVING count(*) >= 4;

-- extra_hard: For each department, give its name, the last name of its second best-paid professor, and how much less they earn than its best-paid one.
SELECT name, last_name, gap FROM (
    SELECT d.name, p.last_name, lag(p.salary) OVER pay - p.salary AS gap, row_number() OVER pay AS place
    FROM departments d JOIN professors p USING (department_id) WINDOW pay AS (PARTITION BY d.name ORDER BY p.salary DESC)
) ranked WHERE place = 2;

-- extra_hard: How many enrollments of 2024 are in a course that has prerequisites, by a student who passed all its direct prerequisites in earlier years?
SELECT count(*) FROM enrollments e JOIN sections s USING (section_id)
WHERE s.year = 2024 AND s.course_id IN (SELECT course_id FROM prerequisites) AND NOT EXISTS (
    SELECT 1 FROM prerequisites p WHERE p.course_id = s.course_id AND NOT EXISTS (
        SELECT 1 FROM enrollments pe JOIN sections ps USING (section_id)
        WHERE pe.student_id = e.student_id AND ps.course_id = p.required_course_id AND pe.grade >= 1 AND ps.year < 2024
    )
);
