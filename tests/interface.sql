-- All that a program or a dump can depend on, one fact a line.
WITH routines AS (
    SELECT oid, prokind, proname FROM pg_proc WHERE pronamespace = 'surgeon'::regnamespace
), relations AS (
    SELECT oid, relkind, relname, relrowsecurity FROM pg_class
    WHERE relnamespace = 'surgeon'::regnamespace AND relkind IN ('r', 'v', 'S')
), roles (role, purpose) AS (
    VALUES ('reader', 'grant_usage'), ('stranger', 'grant_read'), ('public', 'PUBLIC')
)
SELECT line FROM (
    SELECT format('%s %s(%s)', CASE prokind WHEN 'p' THEN 'procedure' ELSE 'function' END, proname, pg_get_function_arguments(oid))
           || coalesce(' -> ' || pg_get_function_result(oid), '')
    FROM routines WHERE proname !~ '^_'
    UNION ALL
    SELECT format('%s %s(%s)', CASE relkind WHEN 'r' THEN 'table' ELSE 'view' END, relname,
                  string_agg(format('%s %s', attname, format_type(atttypid, atttypmod)), ', ' ORDER BY attnum))
    FROM relations JOIN pg_attribute ON attrelid = relations.oid AND attnum > 0 AND NOT attisdropped
    WHERE relkind <> 'S' AND relname !~ '^_' GROUP BY relkind, relname
    UNION ALL
    SELECT format('setting %s %s = %s%s', name, type, default_value, CASE WHEN admin THEN ' (admin)' END) FROM surgeon.settings
    UNION ALL
    SELECT format('dumped %s%s', relname, CASE WHEN relrowsecurity THEN ' (row security)' END)
    FROM relations, pg_extension WHERE extname = 'sql_surgeon' AND relations.oid = ANY (extconfig)
    UNION ALL
    SELECT format('%s: EXECUTE %s', purpose, proname) FROM roles, routines WHERE has_function_privilege(role, oid, 'EXECUTE')
    UNION ALL
    SELECT format('%s: %s %s', purpose, string_agg(privilege, ', ' ORDER BY privilege), relname)
    FROM roles, relations, unnest('{SELECT, INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER, USAGE}'::text[]) privilege
    WHERE CASE WHEN privilege = 'USAGE' THEN CASE relkind WHEN 'S' THEN has_sequence_privilege(role, oid, privilege) END
               ELSE has_table_privilege(role, oid, privilege) END
    GROUP BY purpose, relname
) facts (line)
ORDER BY line COLLATE "C"
