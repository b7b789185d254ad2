\echo Use "CREATE EXTENSION sql_surgeon CASCADE" to load this file. \quit

-- The extension makes its own schema, and so fails rather than move into one that another role owns.
CREATE SCHEMA surgeon;
COMMENT ON SCHEMA surgeon IS 'SQL Surgeon: diagnoses of slow queries.';

CREATE TABLE surgeon.stored_settings (
    name text PRIMARY KEY,
    value text NOT NULL
);
COMMENT ON TABLE surgeon.stored_settings IS 'The values that configure() has stored. Read them in surgeon.settings.';

CREATE TABLE surgeon.diagnoses (
    id bigserial PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    owner name NOT NULL DEFAULT current_user,
    status text NOT NULL CHECK (status IN ('success', 'error', 'timeout')),
    original_sql text,
    ddl text,
    run_benchmark boolean NOT NULL,
    summary text NOT NULL,
    explain_output jsonb,
    explain_after jsonb,
    issues text[] NOT NULL,
    advice text[] NOT NULL,
    notes text[] NOT NULL,
    optimized_sql text,
    benchmark_result jsonb,
    verdict text CHECK (verdict IN ('pass', 'retry')),
    feedback text,
    retry_count integer NOT NULL,
    error text,
    sqlstate text,
    cost_before double precision,
    cost_after double precision,
    ms_before double precision,
    ms_after double precision,
    elapsed_ms double precision NOT NULL,
    model text,
    prompt_tokens bigint,
    completion_tokens bigint,
    model_ms double precision,
    model_error text,
    fingerprint text,
    conclusion text CHECK (conclusion IN ('advised', 'already_fast', 'nothing_helps', 'undecided')),
    note_codes text[],
    undo_sql text
);
CREATE INDEX ON surgeon.diagnoses (owner, id);
COMMENT ON TABLE surgeon.diagnoses IS 'One row for each call of diagnose(), try_fix() or analyze_plan(). A role sees its own.';
COMMENT ON SEQUENCE surgeon.diagnoses_id_seq IS 'Numbers the diagnoses.';
COMMENT ON COLUMN surgeon.diagnoses.explain_after IS 'The plan with the advice applied.';
COMMENT ON COLUMN surgeon.diagnoses.cost_after IS 'The planner''s cost on the real tables with the advice applied.';
COMMENT ON COLUMN surgeon.diagnoses.ms_after IS 'Only if timed on the real tables. Times on copies are in benchmark_result.';
COMMENT ON COLUMN surgeon.diagnoses.elapsed_ms IS 'How long the diagnosis itself took.';
COMMENT ON COLUMN surgeon.diagnoses.model IS 'The language model that was consulted, as its reply names it.';
COMMENT ON COLUMN surgeon.diagnoses.model_error IS 'The kind of failure that ended the consultation, such as timeout or truncated.';
COMMENT ON COLUMN surgeon.diagnoses.fingerprint IS 'The same for every execution of a statement, whatever its values.';
COMMENT ON COLUMN surgeon.diagnoses.conclusion IS 'advised, already_fast, nothing_helps or undecided. NULL in the rows of version 0.1.0.';
COMMENT ON COLUMN surgeon.diagnoses.note_codes IS 'The code of each of the notes, in their order.';

CREATE TABLE surgeon.findings (
    diagnosis_id bigint REFERENCES surgeon.diagnoses ON DELETE CASCADE,
    position integer,
    kind text NOT NULL,
    node text NOT NULL,
    node_id integer,
    share double precision,
    problem text NOT NULL,
    action text NOT NULL,
    PRIMARY KEY (diagnosis_id, position)
);
COMMENT ON TABLE surgeon.findings IS 'The bottlenecks of each diagnosis, worst first.';
COMMENT ON COLUMN surgeon.findings.node_id IS 'The node''s place in explain_output, depth first from 1.';
COMMENT ON COLUMN surgeon.findings.share IS 'From 0 to 1: of the time, or of the cost if the query was not run.';

CREATE TABLE surgeon.recommendations (
    diagnosis_id bigint REFERENCES surgeon.diagnoses ON DELETE CASCADE,
    position integer,
    kind text NOT NULL,
    evidence text NOT NULL CHECK (evidence IN ('estimated', 'sampled', 'measured')),
    message text NOT NULL,
    sql text NOT NULL,
    relation text,
    bytes bigint,
    source text NOT NULL CHECK (source IN ('rules', 'model', 'user')),
    change jsonb,
    undo text[],
    PRIMARY KEY (diagnosis_id, position)
);
COMMENT ON TABLE surgeon.recommendations IS 'The statements that each diagnosis advises, in the order to run them.';
COMMENT ON COLUMN surgeon.recommendations.bytes IS 'The size of an index, on its first statement.';
COMMENT ON COLUMN surgeon.recommendations.change IS 'The change that the statement is part of, as a value: its type, table and definition.';
COMMENT ON COLUMN surgeon.recommendations.undo IS 'The statements that take the change back, on its main statement.';

CREATE TABLE surgeon.attempts (
    diagnosis_id bigint REFERENCES surgeon.diagnoses ON DELETE CASCADE,
    position integer,
    recommendations text[] NOT NULL,
    indexes text[] NOT NULL,
    rewrite text,
    results text[] NOT NULL,
    verdict text NOT NULL CHECK (verdict IN ('pass', 'retry')),
    feedback text,
    cost double precision,
    adopted boolean NOT NULL,
    statements text[],
    PRIMARY KEY (diagnosis_id, position)
);
COMMENT ON TABLE surgeon.attempts IS 'Each round of a model''s advice, as it was proposed. Only surgeon.recommendations is fit to run.';
COMMENT ON COLUMN surgeon.attempts.results IS 'What PostgreSQL showed of each proposal.';
COMMENT ON COLUMN surgeon.attempts.cost IS 'The planner''s cost with the part of the attempt that was verified.';
COMMENT ON COLUMN surgeon.attempts.statements IS 'What it proposed besides indexes and a rewrite.';

-- The history holds queries' literals, so a role sees its own rows only.
ALTER TABLE surgeon.diagnoses ENABLE ROW LEVEL SECURITY;
ALTER TABLE surgeon.findings ENABLE ROW LEVEL SECURITY;
ALTER TABLE surgeon.recommendations ENABLE ROW LEVEL SECURITY;
ALTER TABLE surgeon.attempts ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_rows ON surgeon.diagnoses USING (owner = current_user);
CREATE POLICY own_rows ON surgeon.findings
    USING (EXISTS (SELECT FROM surgeon.diagnoses WHERE id = diagnosis_id));
CREATE POLICY own_rows ON surgeon.recommendations
    USING (EXISTS (SELECT FROM surgeon.diagnoses WHERE id = diagnosis_id));
CREATE POLICY own_rows ON surgeon.attempts
    USING (EXISTS (SELECT FROM surgeon.diagnoses WHERE id = diagnosis_id));

SELECT pg_extension_config_dump('surgeon.stored_settings', '');
SELECT pg_extension_config_dump('surgeon.diagnoses', '');
SELECT pg_extension_config_dump('surgeon.diagnoses_id_seq', '');
SELECT pg_extension_config_dump('surgeon.findings', '');
SELECT pg_extension_config_dump('surgeon.recommendations', '');
SELECT pg_extension_config_dump('surgeon.attempts', '');
