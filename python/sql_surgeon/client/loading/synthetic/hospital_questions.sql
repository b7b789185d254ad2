-- These questions and their queries are model-written.

-- easy: How many patients are there?
SELECT count(*) FROM patients;

-- easy: Give the name and number of beds of each department.
SELECT name, beds FROM departments;

-- easy: Give the first name and last name of each patient with blood type B-.
SELECT first_name, last_name FROM patients WHERE blood_type = 'B-';

-- easy: How many patients are uninsured?
SELECT count(*) FROM patients WHERE insurer IS NULL;

-- easy: Give the last name and salary of the 3 best-paid doctors, highest salary first.
SELECT last_name, salary FROM doctors ORDER BY salary DESC LIMIT 3;

-- easy: List the name of each medication that is an injection, in alphabetical order.
SELECT name FROM medications WHERE form = 'injection' ORDER BY name;

-- easy: How many appointments were missed?
SELECT count(*) FROM appointments WHERE status = 'missed';

-- easy: List the admission_id of each admission whose patient is still in hospital.
SELECT admission_id FROM admissions WHERE discharged_on IS NULL;

-- easy: What is the total cost of all emergency admissions?
SELECT sum(cost) FROM admissions WHERE emergency;

-- easy: Give the last name and hire date of each doctor hired before 2005.
SELECT last_name, hire_date FROM doctors WHERE hire_date < '2005-01-01';

-- medium: Give the name of each department and its number of doctors.
SELECT d.name, count(*) FROM departments d JOIN doctors USING (department_id) GROUP BY d.name;

-- medium: Give each condition and its number of severe diagnoses, for the conditions that have any.
SELECT condition, count(*) FROM diagnoses WHERE severity = 'severe' GROUP BY condition;

-- medium: Give the name of each department and the average length in days of its finished stays, rounded to 1 decimal.
SELECT d.name, round(avg(a.discharged_on - a.admitted_on), 1)
FROM departments d JOIN admissions a USING (department_id) GROUP BY d.name;

-- medium: List the patient_id of each patient who has no appointment of any status.
SELECT patient_id FROM patients EXCEPT SELECT patient_id FROM appointments;

-- medium: Give the last name of each doctor who has a supervisor, and the supervisor's last name.
SELECT d.last_name, s.last_name FROM doctors d JOIN doctors s ON s.doctor_id = d.supervisor_id;

-- medium: Give each hour of the day in which appointments start, as a number, and how many start in it, earliest hour first.
SELECT extract(hour FROM starts_at), count(*) FROM appointments GROUP BY 1 ORDER BY 1;

-- medium: Give the patient_id and number of admissions of each patient who was admitted at least 3 times.
SELECT patient_id, count(*) FROM admissions GROUP BY patient_id HAVING count(*) >= 3;

-- medium: List the name of each medication that has never been prescribed.
SELECT name FROM medications WHERE medication_id NOT IN (SELECT medication_id FROM prescriptions);

-- medium: Give the last name and total fees from completed appointments of the 5 doctors with the highest total, highest first.
SELECT d.last_name, sum(a.fee) FROM doctors d JOIN appointments a USING (doctor_id)
WHERE a.status = 'completed' GROUP BY d.doctor_id ORDER BY 2 DESC LIMIT 5;

-- medium: How many different patients have been diagnosed with asthma?
SELECT count(DISTINCT a.patient_id) FROM appointments a JOIN diagnoses d USING (appointment_id) WHERE d.condition = 'asthma';

-- hard: Give the name of each department and the percentage, from 0 to 100 and rounded to 1 decimal, of all its doctors' appointments that were missed.
SELECT d.name, round(100.0 * count(*) FILTER (WHERE a.status = 'missed') / count(*), 1)
FROM departments d JOIN doctors USING (department_id) JOIN appointments a USING (doctor_id) GROUP BY d.name;

-- hard: Give the last name and salary of each doctor who earns more than the average of their own department.
SELECT last_name, salary FROM doctors d WHERE salary > (SELECT avg(salary) FROM doctors WHERE department_id = d.department_id);

-- hard: List the patient_id of each patient who has been diagnosed with both diabetes and hypertension, at any appointments.
SELECT a.patient_id FROM appointments a JOIN diagnoses d USING (appointment_id)
WHERE d.condition IN ('diabetes', 'hypertension') GROUP BY a.patient_id HAVING count(DISTINCT d.condition) = 2;

-- hard: Give the name of every medication and the total cost of its prescriptions, with 0 if it has none.
SELECT m.name, coalesce(sum(p.doses_per_day * p.days * m.dose_price), 0)
FROM medications m LEFT JOIN prescriptions p USING (medication_id) GROUP BY m.name;

-- hard: How many admissions were of patients who were at least 65 years old on the day of admission?
SELECT count(*) FROM admissions a JOIN patients p USING (patient_id) WHERE p.birth_date + interval '65 years' <= a.admitted_on;

-- hard: For each department, give its name, and the admission_id and cost of its most costly admission.
SELECT d.name, a.admission_id, a.cost FROM departments d JOIN admissions a USING (department_id)
WHERE a.cost = (SELECT max(cost) FROM admissions WHERE department_id = d.department_id);

-- hard: How many completed appointments have a prescription but no diagnosis?
SELECT count(*) FROM appointments a WHERE status = 'completed'
  AND EXISTS (SELECT 1 FROM prescriptions p WHERE p.appointment_id = a.appointment_id)
  AND NOT EXISTS (SELECT 1 FROM diagnoses d WHERE d.appointment_id = a.appointment_id);

-- hard: List the patient_id of each patient who has completed appointments with doctors of at least 5 different departments.
SELECT a.patient_id FROM appointments a JOIN doctors d USING (doctor_id)
WHERE a.status = 'completed' GROUP BY a.patient_id HAVING count(DISTINCT d.department_id) >= 5;

-- hard: For each insurer, leaving out the uninsured, give its name, the total cost of its patients' admissions in 2023, and that in 2024, going by the day of admission.
SELECT p.insurer, sum(a.cost) FILTER (WHERE extract(year FROM a.admitted_on) = 2023),
       sum(a.cost) FILTER (WHERE extract(year FROM a.admitted_on) = 2024)
FROM patients p JOIN admissions a USING (patient_id) WHERE p.insurer IS NOT NULL GROUP BY p.insurer;

-- hard: List the appointment_id of each completed appointment whose date lies within a finished stay of the same patient, counting the days of admission and discharge.
SELECT a.appointment_id FROM appointments a JOIN admissions s USING (patient_id)
WHERE a.status = 'completed' AND a.starts_at::date BETWEEN s.admitted_on AND s.discharged_on;

-- extra_hard: Give the name of each department and the percentage, from 0 to 100 and rounded to 1 decimal, of its finished stays after which the patient was admitted again, to any department, at most 30 days after discharge.
SELECT d.name, round(100.0 * count(*) FILTER (WHERE next_admission - discharged_on <= 30) / count(*), 1)
FROM (SELECT *, lead(admitted_on) OVER (PARTITION BY patient_id ORDER BY admitted_on) AS next_admission FROM admissions) a
JOIN departments d USING (department_id) WHERE discharged_on IS NOT NULL GROUP BY d.name;

-- extra_hard: For each doctor who has no supervisor, give their last name and the number of doctors under them, directly or through others.
WITH RECURSIVE team AS (
    SELECT doctor_id, doctor_id AS head FROM doctors WHERE supervisor_id IS NULL
    UNION ALL SELECT d.doctor_id, t.head FROM doctors d JOIN team t ON d.supervisor_id = t.doctor_id
)
SELECT d.last_name, count(*) - 1 FROM team JOIN doctors d ON d.doctor_id = team.head GROUP BY d.doctor_id;

-- extra_hard: For each condition, find the medication most often prescribed at the appointments where it was diagnosed, keeping ties. Give the condition, the medication's name and the number of those prescriptions.
SELECT condition, name, times FROM (
    SELECT d.condition, m.name, count(*) AS times, rank() OVER (PARTITION BY d.condition ORDER BY count(*) DESC) AS place
    FROM diagnoses d JOIN prescriptions USING (appointment_id) JOIN medications m USING (medication_id) GROUP BY d.condition, m.name
) ranked WHERE place = 1;

-- extra_hard: For each day from 1 to 7 June 2024, give its date and the number of stays that began on or before it and had not ended by it, in date order. A stay has ended by its day of discharge.
SELECT day::date, count(a.admission_id) FROM generate_series(timestamp '2024-06-01', '2024-06-07', '1 day') AS day
LEFT JOIN admissions a ON a.admitted_on <= day AND (a.discharged_on > day OR a.discharged_on IS NULL)
GROUP BY day ORDER BY day;

-- extra_hard: For each month of 2024 from February on, give its number and its count of completed appointments less that of the month before, in month order.
SELECT month, change FROM (
    SELECT month, total - lag(total) OVER (ORDER BY month) AS change FROM (
        SELECT extract(month FROM starts_at) AS month, count(*) AS total FROM appointments
        WHERE status = 'completed' AND extract(year FROM starts_at) = 2024 GROUP BY 1
    ) months
) changes WHERE month > 1 ORDER BY month;

-- extra_hard: A patient's bill is the fees of their completed appointments plus the costs of their admissions and prescriptions. Give the patient_id and bill of the 5 patients with the highest bills, highest first.
SELECT patient_id, sum(amount) FROM (
    SELECT patient_id, fee AS amount FROM appointments WHERE status = 'completed'
    UNION ALL SELECT patient_id, cost FROM admissions
    UNION ALL SELECT a.patient_id, p.doses_per_day * p.days * m.dose_price
    FROM prescriptions p JOIN appointments a USING (appointment_id) JOIN medications m USING (medication_id)
) charges GROUP BY patient_id ORDER BY 2 DESC LIMIT 5;

-- extra_hard: List the patient_id of each patient who missed two appointments in a row, with none of their other appointments between the two.
SELECT DISTINCT patient_id FROM (
    SELECT patient_id, status, lag(status) OVER (PARTITION BY patient_id ORDER BY starts_at) AS previous FROM appointments
) pairs WHERE status = 'missed' AND previous = 'missed';

-- extra_hard: Give the last name of each doctor who has diagnosed every condition that occurs in the diagnoses.
SELECT d.last_name FROM doctors d JOIN appointments USING (doctor_id) JOIN diagnoses g USING (appointment_id)
GROUP BY d.doctor_id HAVING count(DISTINCT g.condition) = (SELECT count(DISTINCT condition) FROM diagnoses);

-- extra_hard: For each department, find the doctor with the highest total fees from completed appointments. Give the department's name, the doctor's last name, and the percentage of the department's total that this is, from 0 to 100 and rounded to 1 decimal.
SELECT name, last_name, round(share, 1) FROM (
    SELECT p.name, d.last_name, 100 * sum(a.fee) / sum(sum(a.fee)) OVER (PARTITION BY p.name) AS share,
           rank() OVER (PARTITION BY p.name ORDER BY sum(a.fee) DESC) AS place
    FROM departments p JOIN doctors d USING (department_id) JOIN appointments a USING (doctor_id)
    WHERE a.status = 'completed' GROUP BY p.name, d.doctor_id
) ranked WHERE place = 1;

-- extra_hard: Among patients with at least 2 completed appointments, what is the median number of days from the date of the first of these to that of the second?
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY wait) FROM (
    SELECT starts_at::date - lag(starts_at::date) OVER visits AS wait, row_number() OVER visits AS place
    FROM appointments WHERE status = 'completed' WINDOW visits AS (PARTITION BY patient_id ORDER BY starts_at)
) waits WHERE place = 2;
