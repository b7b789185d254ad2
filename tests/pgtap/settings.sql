SELECT no_plan();

CREATE FUNCTION pg_temp.ran(options jsonb DEFAULT '{}') RETURNS boolean
    RETURN surgeon.diagnose_json('SELECT 1', options => options) ->> 'ms_before' IS NOT NULL;

SELECT ok(pg_temp.ran(), 'a query runs by default');
SELECT surgeon.configure('execute', 'off');
SELECT ok(NOT pg_temp.ran(), 'a stored setting applies');
SELECT ok(pg_temp.ran('{"execute": true}'), 'an option overrides it');
SELECT results_eq(
    $$SELECT value, default_value FROM surgeon.settings WHERE name = 'execute'$$, $$VALUES ('off', 'true')$$
);
SELECT throws_ok($$SELECT surgeon.configure('execute', 'perhaps')$$, '22023');
SELECT ok(NOT pg_temp.ran(), 'a refused value leaves the stored one');
SELECT surgeon.configure('execute', NULL);
SELECT ok(pg_temp.ran(), 'NULL resets it');

SELECT throws_ok($$SELECT surgeon.configure('query_timout', '1s')$$, '22023', 'unknown setting "query_timout"');
SELECT throws_ok($$SELECT surgeon.configure(NULL, '1s')$$, '22023');
SELECT throws_ok(format('SELECT pg_temp.ran(%L)', options), '22023', NULL, options)
FROM unnest(ARRAY[
    '[]', '{"nope": 1}', '{"query_timeout": "soon"}', '{"query_timeout": "0s"}', '{"query_timeout": "1e999"}',
    '{"trial": "all"}', '{"sandbox_rows": 1.5}', '{"max_indexes": -1}', '{"max_index_mb": "NaN"}',
    '{"params": 1}', '{"param_types": [1]}', '{"execute": 2}'
]) options;
SELECT lives_ok($$SELECT surgeon.diagnose('SELECT 1', NULL, NULL, NULL)$$, 'NULL arguments mean the defaults');

SELECT * FROM finish();
