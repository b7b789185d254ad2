SELECT no_plan();

SELECT is_empty(
    $$SELECT pg_describe_object(classid, objid, 0) FROM pg_depend
      WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'sql_surgeon') AND deptype = 'e'
        AND classid <> 'pg_type'::regclass
        AND NOT EXISTS (SELECT FROM pg_description WHERE objoid = objid AND classoid = classid AND objsubid = 0)$$,
    'every object has a comment'
);
SELECT is_empty(
    $$SELECT proname FROM pg_proc WHERE pronamespace = 'surgeon'::regnamespace AND (prosecdef OR provolatile <> 'v' AND proname !~ '^_')$$,
    'every function runs with the caller''s rights, and every public one is volatile'
);

SELECT * FROM finish();
