SELECT no_plan();

SELECT schema_privs_are('surgeon', 'stranger', '{}');
SELECT is_empty(
    $$SELECT proname FROM pg_proc
      WHERE pronamespace = 'surgeon'::regnamespace AND has_function_privilege('stranger', oid, 'EXECUTE')$$,
    'PUBLIC may call nothing'
);
SELECT throws_ok('SELECT surgeon.grant_usage(NULL)', '22023');
SELECT count(*) FROM surgeon.diagnose($$SELECT 'a secret' FROM generate_series(1, 99999) n ORDER BY n LIMIT 1$$);
SELECT isnt_empty('TABLE surgeon.findings');

SET ROLE reader;
SELECT is_empty('TABLE surgeon.diagnoses', 'others'' diagnoses are hidden');
SELECT is_empty('TABLE surgeon.findings', 'and their findings');
SELECT throws_ok('SELECT surgeon.script(1)', 'P0002');
SELECT throws_ok($$INSERT INTO surgeon.findings VALUES (1, 9, '', '', 1, 1, '', '')$$, '42501');
SELECT throws_ok($$SELECT surgeon.configure('execute_writes', 'true')$$, '42501');
SELECT throws_ok($$SELECT surgeon.grant_usage('stranger')$$, '42501');
SELECT isnt_empty('TABLE surgeon.settings');
SELECT count(*) FROM surgeon.diagnose('SELECT 1');
SELECT results_eq('SELECT original_sql FROM surgeon.diagnoses', ARRAY['SELECT 1'], 'a role sees its own');
SELECT is(surgeon.purge('1 hour'), 0::bigint, 'purge keeps what is newer');
SELECT is(surgeon.purge('0'), 1::bigint, 'purge takes only the caller''s');
SELECT throws_ok('SELECT surgeon.purge(NULL)', '22023');
RESET ROLE;

SELECT surgeon.grant_read('stranger');
SET ROLE stranger;
SELECT results_eq('SELECT status FROM surgeon.diagnosis_figures', ARRAY['success'], 'a dashboard reads figures');
SELECT throws_ok('TABLE surgeon.diagnoses', '42501');
SELECT throws_ok($$SELECT surgeon.diagnose('SELECT 1')$$, '42501');
RESET ROLE;

SELECT is(surgeon.purge('0'), 1::bigint);
SELECT is_empty('TABLE surgeon.findings', 'findings go with their diagnosis');

SELECT * FROM finish();
