CREATE TABLE surgeon.questions (
    id bigserial PRIMARY KEY,
    question_set text NOT NULL CHECK (question_set ~ '\S'),
    schema_name name NOT NULL,
    difficulty text,
    question text NOT NULL CHECK (question ~ '\S'),
    hint text,
    gold_sql text,
    source_id text,
    source_sql text,
    excluded text,
    owner name NOT NULL DEFAULT current_user,
    CONSTRAINT gold_sql_is_needed_unless_excluded CHECK (gold_sql IS NOT NULL OR excluded IS NOT NULL)
);
CREATE INDEX ON surgeon.questions (question_set);
COMMENT ON TABLE surgeon.questions IS 'Questions with the query that answers each, for run_ablation(). A role sees and changes its own.';
COMMENT ON SEQUENCE surgeon.questions_id_seq IS 'Numbers the questions.';
COMMENT ON COLUMN surgeon.questions.schema_name IS 'The question''s database: the only schema on the search_path while it is answered.';
COMMENT ON COLUMN surgeon.questions.hint IS 'Knowledge that the model is given with the question; BIRD calls it evidence.';
COMMENT ON COLUMN surgeon.questions.gold_sql IS 'The query whose rows are the right answer.';
COMMENT ON COLUMN surgeon.questions.source_id IS 'The question''s id in the set that it was loaded from. It can repeat.';
COMMENT ON COLUMN surgeon.questions.source_sql IS 'The gold query for SQLite, against whose rows gold_sql was checked.';
COMMENT ON COLUMN surgeon.questions.excluded IS 'Why the question is left out of ablations. NULL if it takes part.';

ALTER TABLE surgeon.questions ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_rows ON surgeon.questions USING (owner = current_user);
SELECT pg_extension_config_dump('surgeon.questions', '');
SELECT pg_extension_config_dump('surgeon.questions_id_seq', '');

INSERT INTO surgeon._privileges VALUES
    ('usage', 'SELECT, INSERT, UPDATE, DELETE ON surgeon.questions'),
    ('usage', 'USAGE ON SEQUENCE surgeon.questions_id_seq');
