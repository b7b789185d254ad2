SELECT no_plan();

SELECT set_eq(
    $$SELECT format('%s(%s) %s', proname, pg_get_function_arguments(oid), pg_get_function_result(oid))
      FROM pg_proc WHERE pronamespace = 'surgeon'::regnamespace AND proname !~ '^_'$$,
    ARRAY[
        $$diagnose(query text, ddl text DEFAULT NULL::text, run_benchmark boolean DEFAULT false, options jsonb DEFAULT '{}'::jsonb) TABLE(id bigint, kind text, evidence text, message text, sql text)$$,
        $$diagnose_json(query text, ddl text DEFAULT NULL::text, run_benchmark boolean DEFAULT false, options jsonb DEFAULT '{}'::jsonb) jsonb$$,
        $$analyze_plan(plan text, options jsonb DEFAULT '{}'::jsonb) TABLE(id bigint, kind text, evidence text, message text, sql text)$$,
        'script(id bigint DEFAULT NULL::bigint) text',
        'health() TABLE(name text, ok boolean, detail text)',
        'configure(name text, value text) void',
        'grant_usage(role regrole) void',
        'grant_read(role regrole) void',
        'purge(older_than interval) bigint'
    ],
    'the public functions'
);
SELECT is_empty(
    $$SELECT pg_describe_object(classid, objid, 0) FROM pg_depend
      WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'sql_surgeon') AND deptype = 'e'
        AND classid <> 'pg_type'::regclass
        AND NOT EXISTS (SELECT FROM pg_description WHERE objoid = objid AND classoid = classid AND objsubid = 0)$$,
    'every object has a comment'
);
SELECT is_empty(
    $$SELECT proname FROM pg_proc WHERE pronamespace = 'surgeon'::regnamespace AND (prosecdef OR provolatile <> 'v')$$,
    'every function is volatile and runs with the caller''s rights'
);

SELECT * FROM finish();
