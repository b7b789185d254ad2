CREATE FUNCTION surgeon.report_html(id bigint DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    wanted bigint := coalesce(report_html.id, (SELECT max(d.id) FROM surgeon.diagnoses d WHERE owner = current_user));
    document jsonb;
BEGIN
    SELECT to_jsonb(d) || jsonb_build_object(
        'findings', ARRAY(SELECT f FROM surgeon.findings f WHERE diagnosis_id = wanted ORDER BY position),
        'recommendations', ARRAY(SELECT r FROM surgeon.recommendations r WHERE diagnosis_id = wanted ORDER BY position),
        'attempts', ARRAY(SELECT a FROM surgeon.attempts a WHERE diagnosis_id = wanted ORDER BY position),
        'statements', ARRAY(SELECT s FROM surgeon.workload_statements s WHERE diagnosis_id = wanted ORDER BY position)
    ) INTO document FROM surgeon.diagnoses d WHERE d.id = wanted;
    IF NOT FOUND THEN
        RAISE no_data_found USING
            MESSAGE = 'you have no diagnosis' || coalesce(' with id ' || report_html.id, ''),
            HINT = 'surgeon.diagnose() makes one, and surgeon.diagnoses lists yours.';
    END IF;
    RETURN surgeon._call('report.html', json_build_array(document)) #>> '{}';
END
$$;
COMMENT ON FUNCTION surgeon.report_html IS 'A diagnosis as one self-contained HTML page. By default, your latest.';

INSERT INTO surgeon._privileges VALUES ('usage', 'EXECUTE ON FUNCTION surgeon.report_html');
