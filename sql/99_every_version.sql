
-- This part ends the installation script, and every upgrade script too.

CREATE OR REPLACE FUNCTION surgeon._python(name text, arguments text) RETURNS text
LANGUAGE plpython3u AS $python$
    import os
    import sys

    if not os.path.isdir("@LIBRARY@/sql_surgeon"):
        plpy.error(
            "the extension is at version @VERSION@, whose Python package is not in @LIBRARY@",
            sqlstate="55000",
            hint="Run ALTER EXTENSION sql_surgeon UPDATE if a later version is installed, or else make install.",
        )
    # All PL/Python in a backend shares one interpreter, so our libraries are on its path only meanwhile.
    sys.path.insert(0, "@LIBRARY@")
    try:
        import sql_surgeon

        if sql_surgeon.__version__ != "@VERSION@":
            plpy.error(
                f"this session has loaded version {sql_surgeon.__version__} of sql_surgeon's Python package,"
                " and the extension is at version @VERSION@",
                sqlstate="55000",
                hint="Reconnect. If the error stays, run make install again.",
            )
        import sql_surgeon.entry

        return sql_surgeon.entry.call(name, arguments)
    finally:
        sys.path.remove("@LIBRARY@")
$python$;
COMMENT ON FUNCTION surgeon._python IS 'Internal: calls the Python package.';

-- Only from new routines: a REVOKE here makes an object's present grants its initial ones, which pg_dump leaves out.
DO $$
DECLARE
    routine regprocedure;
BEGIN
    FOR routine IN
        SELECT oid FROM pg_proc
        WHERE pronamespace = 'surgeon'::regnamespace AND has_function_privilege('public', oid, 'EXECUTE')
    LOOP
        EXECUTE format('REVOKE ALL ON ROUTINE %s FROM PUBLIC', routine);
    END LOOP;
END
$$;
