CREATE FUNCTION surgeon._grant(role regrole, purpose text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    privilege text;
BEGIN
    IF role IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'role must not be NULL', HINT = 'Name an existing role.';
    END IF;
    EXECUTE format('GRANT USAGE ON SCHEMA surgeon TO %s', role);  -- a regrole prints quoted
    FOR privilege IN SELECT p.privilege FROM surgeon._privileges p WHERE p.purpose = _grant.purpose LOOP
        EXECUTE format('GRANT %s TO %s', privilege, role);
    END LOOP;
END
$$;
COMMENT ON FUNCTION surgeon._grant IS 'Internal: grants the privileges of a purpose.';

CREATE FUNCTION surgeon.grant_usage(role regrole) RETURNS void
BEGIN ATOMIC
    SELECT surgeon._grant(role, 'usage');
END;
COMMENT ON FUNCTION surgeon.grant_usage IS 'Lets a role diagnose, with its own rights, and see its own history.';

CREATE FUNCTION surgeon.grant_read(role regrole) RETURNS void
BEGIN ATOMIC
    SELECT surgeon._grant(role, 'read');
END;
COMMENT ON FUNCTION surgeon.grant_read IS 'Lets a dashboard''s role read figures, and no query text.';

REVOKE ALL ON ALL TABLES IN SCHEMA surgeon FROM PUBLIC;
REVOKE ALL ON ALL SEQUENCES IN SCHEMA surgeon FROM PUBLIC;
REVOKE ALL ON SCHEMA surgeon FROM PUBLIC;
