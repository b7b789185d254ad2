CREATE TABLE departments (
    department_id integer PRIMARY KEY,
    name text NOT NULL UNIQUE,
    floor integer NOT NULL,
    beds integer NOT NULL
);
COMMENT ON COLUMN departments.name IS 'Such as Cardiology or Oncology.';

CREATE TABLE doctors (
    doctor_id integer PRIMARY KEY,
    department_id integer NOT NULL REFERENCES departments,
    first_name text NOT NULL,
    last_name text NOT NULL,
    hire_date date NOT NULL,
    salary integer NOT NULL,
    supervisor_id integer REFERENCES doctors
);

CREATE TABLE patients (
    patient_id integer PRIMARY KEY,
    first_name text NOT NULL,
    last_name text NOT NULL,
    birth_date date NOT NULL,
    sex text NOT NULL,
    blood_type text NOT NULL,
    insurer text
);
COMMENT ON COLUMN patients.sex IS 'F or M.';
COMMENT ON COLUMN patients.blood_type IS 'Such as O+ or AB-.';
COMMENT ON COLUMN patients.insurer IS 'NULL if the patient is uninsured.';

CREATE TABLE appointments (
    appointment_id integer PRIMARY KEY,
    patient_id integer NOT NULL REFERENCES patients,
    doctor_id integer NOT NULL REFERENCES doctors,
    starts_at timestamp NOT NULL,
    minutes integer NOT NULL,
    status text NOT NULL,
    fee numeric(6, 2) NOT NULL
);
COMMENT ON COLUMN appointments.status IS 'completed, cancelled or missed.';

CREATE TABLE admissions (
    admission_id integer PRIMARY KEY,
    patient_id integer NOT NULL REFERENCES patients,
    department_id integer NOT NULL REFERENCES departments,
    admitted_on date NOT NULL,
    discharged_on date,
    emergency boolean NOT NULL,
    cost numeric(9, 2) NOT NULL
);
COMMENT ON TABLE admissions IS 'Stays in hospital. The length of one, in days, is discharged_on - admitted_on.';
COMMENT ON COLUMN admissions.discharged_on IS 'NULL while the patient is still in hospital.';

CREATE TABLE diagnoses (
    diagnosis_id integer PRIMARY KEY,
    appointment_id integer NOT NULL REFERENCES appointments,
    condition text NOT NULL,
    severity text NOT NULL
);
COMMENT ON COLUMN diagnoses.condition IS 'In lower case, such as asthma or hypertension.';
COMMENT ON COLUMN diagnoses.severity IS 'mild, moderate or severe.';

CREATE TABLE medications (
    medication_id integer PRIMARY KEY,
    name text NOT NULL UNIQUE,
    form text NOT NULL,
    dose_price numeric(6, 2) NOT NULL
);
COMMENT ON COLUMN medications.form IS 'tablet, injection or inhaler.';

CREATE TABLE prescriptions (
    prescription_id integer PRIMARY KEY,
    appointment_id integer NOT NULL REFERENCES appointments,
    medication_id integer NOT NULL REFERENCES medications,
    doses_per_day integer NOT NULL,
    days integer NOT NULL
);
COMMENT ON TABLE prescriptions IS 'The cost of one is doses_per_day * days * the medication''s dose_price.';
