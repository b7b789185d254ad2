CREATE FUNCTION surgeon._grant(role regrole, VARIADIC privileges text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    privilege text;
BEGIN
    IF role IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'role must not be NULL', HINT = 'Name an existing role.';
    END IF;
    FOREACH privilege IN ARRAY privileges LOOP
        EXECUTE format('GRANT %s TO %s', privilege, role);  -- a regrole prints quoted
    END LOOP;
END
$$;
COMMENT ON FUNCTION surgeon._grant IS 'Internal: grants each privilege.';

CREATE FUNCTION surgeon.grant_usage(role regrole) RETURNS void
BEGIN ATOMIC
    SELECT surgeon._grant(
        role,
        'USAGE ON SCHEMA surgeon',
        'EXECUTE ON FUNCTION surgeon.diagnose, surgeon.diagnose_json, surgeon.analyze_plan, surgeon.script, '
            'surgeon.health, surgeon.purge, surgeon._call, surgeon._python, surgeon._run, surgeon._record',
        'SELECT ON surgeon.settings, surgeon.stored_settings',
        'SELECT, INSERT ON surgeon.diagnoses, surgeon.findings, surgeon.recommendations, surgeon.attempts',
        'DELETE ON surgeon.diagnoses',
        'USAGE ON SEQUENCE surgeon.diagnoses_id_seq'
    );
    SELECT surgeon._grant(role, privilege) FROM surgeon._privileges WHERE purpose = 'usage';
END;
COMMENT ON FUNCTION surgeon.grant_usage IS 'Lets a role diagnose, with its own rights, and see its own history.';

CREATE FUNCTION surgeon.grant_read(role regrole) RETURNS void
BEGIN ATOMIC
    SELECT surgeon._grant(role, 'USAGE ON SCHEMA surgeon', 'SELECT ON surgeon.diagnosis_figures');
    SELECT surgeon._grant(role, privilege) FROM surgeon._privileges WHERE purpose = 'read';
END;
COMMENT ON FUNCTION surgeon.grant_read IS 'Lets a dashboard''s role read figures, and no query text.';

REVOKE ALL ON ALL ROUTINES IN SCHEMA surgeon FROM PUBLIC;
REVOKE ALL ON ALL TABLES IN SCHEMA surgeon FROM PUBLIC;
REVOKE ALL ON ALL SEQUENCES IN SCHEMA surgeon FROM PUBLIC;
REVOKE ALL ON SCHEMA surgeon FROM PUBLIC;
