CREATE TABLE surgeon.ablation_results (
    run_id text REFERENCES surgeon.runs ON DELETE CASCADE,
    position integer,
    configuration text CHECK (configuration IN ('C', 'B', 'A')),
    retries integer NOT NULL,
    question_id bigint NOT NULL,
    schema_name name NOT NULL,
    difficulty text,
    status text NOT NULL CHECK (status IN ('ok', 'healed', 'failed', 'unscored')),
    attempts integer,
    correct boolean,
    set_correct boolean,
    sqlstate text,
    ms double precision,
    model text,
    model_error text,
    prompt_tokens integer,
    completion_tokens integer,
    peak_memory_mb double precision,
    started_at timestamptz NOT NULL,
    finished_at timestamptz NOT NULL,
    PRIMARY KEY (run_id, position, configuration)
);
COMMENT ON TABLE surgeon.ablation_results IS 'Three rows for each question of an ablation, read off one trace. Figures and names, and no SQL.';
COMMENT ON COLUMN surgeon.ablation_results.position IS 'The question''s place in the run.';
COMMENT ON COLUMN surgeon.ablation_results.configuration IS 'C allows no repair, B one, and A five.';
COMMENT ON COLUMN surgeon.ablation_results.question_id IS 'Its id in surgeon.questions when the run started.';
COMMENT ON COLUMN surgeon.ablation_results.status IS 'Whether a query ran, as in ask(); or unscored, if the gold query failed or the model was out of reach.';
COMMENT ON COLUMN surgeon.ablation_results.correct IS 'The gold query''s multiset of rows, in its order if it asks for one. NULL if unscored.';
COMMENT ON COLUMN surgeon.ablation_results.set_correct IS 'BIRD''s metric: the same set of rows.';
COMMENT ON COLUMN surgeon.ablation_results.sqlstate IS 'Of the error, where no query ran or its rows could not be had.';
COMMENT ON COLUMN surgeon.ablation_results.ms IS 'To write and try the queries that this configuration needed. Scoring is left out.';
COMMENT ON COLUMN surgeon.ablation_results.model_error IS 'The kind of failure, if a call of the model failed. It, the tokens and the memory are on A''s row only.';
COMMENT ON COLUMN surgeon.ablation_results.started_at IS 'Of all the work on the question, as is finished_at.';

CREATE TABLE surgeon.ablation_details (
    run_id text REFERENCES surgeon.runs ON DELETE CASCADE,
    position integer,
    question text NOT NULL,
    gold_sql text NOT NULL,
    generated_sql text,
    final_sql text,
    reason text,
    trace jsonb,
    PRIMARY KEY (run_id, position)
);
COMMENT ON TABLE surgeon.ablation_details IS 'The texts behind each question''s results. A role sees its own.';
COMMENT ON COLUMN surgeon.ablation_details.final_sql IS 'The query that ran, if one did.';
COMMENT ON COLUMN surgeon.ablation_details.reason IS 'Why configuration A is wrong or unscored. NULL if it is correct.';

CREATE TABLE surgeon.ablation_manifest (
    run_id text REFERENCES surgeon.runs ON DELETE CASCADE,
    schema_name name,
    table_name name,
    row_count bigint,
    PRIMARY KEY (run_id, schema_name, table_name)
);
COMMENT ON TABLE surgeon.ablation_manifest IS 'The tables of each ablation''s databases, counted when it started.';
COMMENT ON COLUMN surgeon.ablation_manifest.row_count IS 'NULL if the count failed, or took longer than query_timeout.';

ALTER TABLE surgeon.ablation_results ENABLE ROW LEVEL SECURITY;
ALTER TABLE surgeon.ablation_details ENABLE ROW LEVEL SECURITY;
ALTER TABLE surgeon.ablation_manifest ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_rows ON surgeon.ablation_results
    USING (run_id IN (SELECT r.run_id FROM surgeon.runs r WHERE owner = current_user));
CREATE POLICY own_rows ON surgeon.ablation_details
    USING (run_id IN (SELECT r.run_id FROM surgeon.runs r WHERE owner = current_user));
CREATE POLICY own_rows ON surgeon.ablation_manifest
    USING (run_id IN (SELECT r.run_id FROM surgeon.runs r WHERE owner = current_user));
CREATE POLICY dashboards ON surgeon.ablation_results FOR SELECT USING (run_id IN (SELECT r.run_id FROM surgeon.runs r));
CREATE POLICY dashboards ON surgeon.ablation_manifest FOR SELECT USING (run_id IN (SELECT r.run_id FROM surgeon.runs r));

SELECT pg_extension_config_dump('surgeon.ablation_results', '');
SELECT pg_extension_config_dump('surgeon.ablation_details', '');
SELECT pg_extension_config_dump('surgeon.ablation_manifest', '');

CREATE FUNCTION surgeon._mcnemar(healed bigint, regressed bigint) RETURNS double precision
IMMUTABLE STRICT
BEGIN ATOMIC
    -- The binomial terms are summed from their logarithms, as they outgrow a float.
    SELECT least(1, 2 * sum(exp(greatest(ways - (healed + regressed) * ln(2::float8), -700))))
    FROM (
        SELECT sum(CASE k WHEN 0 THEN 0 ELSE ln((healed + regressed - k + 1)::float8 / k) END) OVER (ORDER BY k) AS ways
        FROM generate_series(0, least(healed, regressed)) k
    ) terms;
END;
COMMENT ON FUNCTION surgeon._mcnemar IS 'Internal: the two-sided p-value of McNemar''s exact test.';

CREATE VIEW surgeon.ablation_summary WITH (security_invoker) AS
SELECT run_id, r.subject AS question_set, r.model, state, r.started_at, scope, name, questions, unscored,
       accuracy_c, accuracy_b, accuracy_a,
       round((healed - regressed)::numeric / nullif(questions, 0), 4)::float8 AS gain,
       CASE WHEN questions > 0 THEN to_char(surgeon._mcnemar(healed, regressed), '9.999EEEE')::float8 END AS p_value,
       healed, regressed, set_accuracy_c, set_accuracy_b, set_accuracy_a,
       failed_c, failed_b, failed_a, model_errors,
       round(p50_ms::numeric, 1)::float8 AS p50_ms, round(p95_ms::numeric, 1)::float8 AS p95_ms,
       round(peak_memory_mb::numeric, 2)::float8 AS peak_memory_mb, round(wall_seconds, 3)::float8 AS wall_seconds,
       round(60 * (questions + unscored) / nullif(wall_seconds, 0), 2)::float8 AS questions_per_minute
FROM surgeon.runs r JOIN surgeon.run_progress USING (run_id),
LATERAL (
    SELECT CASE WHEN GROUPING(a.difficulty) = 0 THEN 'difficulty' WHEN GROUPING(a.schema_name) = 0 THEN 'database' ELSE 'overall' END AS scope,
           coalesce(a.difficulty, a.schema_name::text COLLATE "default") AS name, min(position) AS first_position,
           count(a.correct) AS questions, count(*) - count(a.correct) AS unscored,
           round(avg(c.correct::int), 4)::float8 AS accuracy_c, round(avg(c.set_correct::int), 4)::float8 AS set_accuracy_c,
           round(avg(b.correct::int), 4)::float8 AS accuracy_b, round(avg(b.set_correct::int), 4)::float8 AS set_accuracy_b,
           round(avg(a.correct::int), 4)::float8 AS accuracy_a, round(avg(a.set_correct::int), 4)::float8 AS set_accuracy_a,
           count(*) FILTER (WHERE a.correct AND NOT c.correct) AS healed,
           count(*) FILTER (WHERE c.correct AND NOT a.correct) AS regressed,
           count(*) FILTER (WHERE c.status = 'failed') AS failed_c,
           count(*) FILTER (WHERE b.status = 'failed') AS failed_b,
           count(*) FILTER (WHERE a.status = 'failed') AS failed_a,
           count(a.model_error) AS model_errors, max(a.peak_memory_mb) AS peak_memory_mb,
           percentile_cont(0.5) WITHIN GROUP (ORDER BY a.ms) AS p50_ms,
           percentile_cont(0.95) WITHIN GROUP (ORDER BY a.ms) AS p95_ms,
           range_agg(tstzrange(a.started_at, greatest(a.started_at, a.finished_at))) AS busy
    FROM surgeon.ablation_results a
    JOIN surgeon.ablation_results b USING (run_id, position)
    JOIN surgeon.ablation_results c USING (run_id, position)
    WHERE a.run_id = r.run_id AND a.configuration = 'A' AND b.configuration = 'B' AND c.configuration = 'C'
    GROUP BY GROUPING SETS ((), a.difficulty, a.schema_name)
) figures,
LATERAL (SELECT extract(epoch FROM sum(upper(span) - lower(span))) AS wall_seconds FROM unnest(busy) span) wall
WHERE r.kind = 'ablation' AND (scope = 'overall' OR name IS NOT NULL)
ORDER BY r.started_at, run_id, scope DESC, first_position;
COMMENT ON VIEW surgeon.ablation_summary IS 'Each ablation overall, by difficulty and by database. Accuracies are from 0 to 1.';
COMMENT ON COLUMN surgeon.ablation_summary.questions IS 'Those that were scored, of which every accuracy is a share.';
COMMENT ON COLUMN surgeon.ablation_summary.gain IS 'accuracy_a less accuracy_c.';
COMMENT ON COLUMN surgeon.ablation_summary.p_value IS 'Of the gain, by McNemar''s exact test, two-sided.';
COMMENT ON COLUMN surgeon.ablation_summary.healed IS 'Wrong in C and correct in A. regressed is the reverse.';
COMMENT ON COLUMN surgeon.ablation_summary.failed_c IS 'The questions for which no query ran in configuration C.';
COMMENT ON COLUMN surgeon.ablation_summary.p50_ms IS 'Of one question in configuration A, as is p95_ms.';
COMMENT ON COLUMN surgeon.ablation_summary.peak_memory_mb IS 'Of the Python heap in one ask(), beyond what it held before.';
COMMENT ON COLUMN surgeon.ablation_summary.wall_seconds IS 'The time during which any backend was at these questions.';

CREATE FUNCTION surgeon.start_ablation(question_set text, options jsonb DEFAULT '{}') RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    plan jsonb := surgeon._call('ablation.plan', json_build_array(question_set, options::text));
    id text := surgeon._start_run('ablation', question_set, options, plan -> 'items');
BEGIN
    INSERT INTO surgeon.ablation_manifest
    SELECT id, schema_name, table_name, row_count
    FROM jsonb_populate_recordset(NULL::surgeon.ablation_manifest, plan -> 'manifest');
    RETURN id;
END
$$;
COMMENT ON FUNCTION surgeon.start_ablation IS 'Records an ablation and gives its id, for several backends to call run_ablation() with.';

CREATE FUNCTION surgeon._ablation_item(run surgeon.runs, item surgeon.run_items) RETURNS text
BEGIN ATOMIC
    WITH scored AS MATERIALIZED (
        SELECT outcome, (item).input || jsonb_build_object(
            'run_id', (run).run_id, 'position', (item).position, 'started_at', (item).started_at, 'finished_at', clock_timestamp()
        ) AS common
        FROM surgeon._call('ablation.question', json_build_array((item).input, (run).options::text)) AS outcome
    ), details AS (
        INSERT INTO surgeon.ablation_details
        SELECT fields.* FROM scored, jsonb_populate_record(NULL::surgeon.ablation_details, common || outcome) fields
    ), results AS (
        INSERT INTO surgeon.ablation_results
        SELECT fields.* FROM scored, jsonb_array_elements(outcome -> 'results') result,
            jsonb_populate_record(NULL::surgeon.ablation_results, common || result) fields
    )
    SELECT outcome ->> 'status' FROM scored;
END;
COMMENT ON FUNCTION surgeon._ablation_item IS 'Internal: asks one question, and stores its results.';

CREATE PROCEDURE surgeon.run_ablation(question_set text, options jsonb DEFAULT '{}', INOUT run_id text DEFAULT NULL)
LANGUAGE plpgsql AS $$
BEGIN
    CALL surgeon._perform('ablation', question_set, options, run_id);
END
$$;
COMMENT ON PROCEDURE surgeon.run_ablation IS 'Measures what 0, 1 and 5 repairs add to a model''s accuracy. A run_id resumes or joins a run.';

CREATE FUNCTION surgeon.schedule_ablation(question_set text, schedule text, options jsonb DEFAULT '{}') RETURNS bigint
BEGIN ATOMIC
    SELECT surgeon._schedule('ablation', question_set, schedule, options);
END;
COMMENT ON FUNCTION surgeon.schedule_ablation IS 'Has pg_cron run an ablation on a schedule, and gives the job''s id.';

CREATE FUNCTION surgeon.unschedule_ablation(question_set text) RETURNS boolean
BEGIN ATOMIC
    SELECT surgeon._unschedule('ablation', question_set);
END;
COMMENT ON FUNCTION surgeon.unschedule_ablation IS 'Removes your pg_cron job for a question set, and says whether there was one.';

INSERT INTO surgeon._privileges VALUES
    ('usage', 'EXECUTE ON ROUTINE surgeon.start_ablation, surgeon._ablation_item, surgeon.run_ablation, '
        'surgeon.schedule_ablation, surgeon.unschedule_ablation, surgeon._mcnemar'),
    ('usage', 'SELECT, INSERT ON surgeon.ablation_results, surgeon.ablation_details, surgeon.ablation_manifest'),
    ('usage', 'SELECT ON surgeon.ablation_summary'),
    ('read', 'SELECT ON surgeon.ablation_results, surgeon.ablation_manifest, surgeon.ablation_summary'),
    ('read', 'EXECUTE ON FUNCTION surgeon._mcnemar');
