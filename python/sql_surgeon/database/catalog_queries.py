"""The catalog's SQL. It runs with search_path pinned to pg_catalog, and takes lists as JSON."""

_OIDS = "ARRAY(SELECT json_array_elements_text($1::json)::oid)"

ROOTS = """
SELECT wanted ->> 0 AS schema, c.relname AS name, c.oid::int8,
       coalesce(pg_partition_root(c.oid), c.oid)::oid::int8 AS root
FROM json_array_elements($1::json) wanted
JOIN pg_class c ON c.relname = (wanted ->> 1)::name AND c.relnamespace = CASE wanted ->> 0
    WHEN 'pg_temp' THEN pg_my_temp_schema()
    ELSE (SELECT oid FROM pg_namespace WHERE nspname = (wanted ->> 0)::name) END
WHERE c.relkind IN ('r', 'p', 'm', 'v', 'f')
"""

PLAIN_TABLE_FIELDS = (
    "oid", "schema", "name", "kind", "temporary", "owned", "has_children",
    "pages", "all_visible", "has_long_values", "analyzed", "row_security_enabled",
    "has_column_grants",
)  # fmt: skip

# OFFSET 0 keeps a subquery a lookup. Without it, the planner reads all of pg_attribute.
TABLES = f"""
WITH RECURSIVE tree AS (
    SELECT oid, oid AS root, 0::oid AS parent, 0 AS level FROM unnest({_OIDS}) oid
    UNION ALL
    SELECT inhrelid, root, inhparent, level + 1
    FROM tree JOIN pg_inherits ON inhparent = tree.oid
    WHERE (SELECT relispartition FROM pg_class WHERE oid = inhrelid)
)
SELECT c.oid::int8, root::int8, parent::int8, n.nspname AS schema, c.relname AS name,
       c.relkind::text AS kind, c.relpersistence = 't' AS temporary,
       pg_has_role(c.relowner, 'USAGE') AS owned,
       c.relrowsecurity AS row_security_enabled,
       EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attacl <> '{{}}' OFFSET 0)
           AS has_column_grants,
       c.relkind = 'r' AND c.relhassubclass AS has_children,
       coalesce(pg_relation_size(c.oid), 0) / current_setting('block_size')::int AS pages,
       CASE WHEN c.reltuples > 0 AND c.relpages > 0 THEN c.reltuples::float8 / c.relpages
       END AS rows_per_page,
       least(1, c.relallvisible::float8 / greatest(1, c.relpages)) AS all_visible,
       coalesce(pg_relation_size(nullif(c.reltoastrelid, 0)) > 0, false)
           OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attlen = -1
                      AND attstorage IN ('p', 'm') AND atttypid <> 'numeric'::regtype
                      AND NOT attisdropped OFFSET 0) AS has_long_values,
       coalesce(pg_stat_get_last_analyze_time(c.oid), pg_stat_get_last_autoanalyze_time(c.oid))
           IS NOT NULL
           OR row_security_active(c.oid) AND c.reltuples >= 0
           OR NOT has_any_column_privilege(c.oid, 'SELECT') AND c.reltuples >= 0
           OR EXISTS (SELECT FROM pg_stats WHERE schemaname = n.nspname AND tablename = c.relname)
           AS analyzed,
       ARRAY(SELECT nspname::text FROM pg_class same JOIN pg_namespace s ON s.oid = relnamespace
             WHERE same.relname = c.relname) AS namesakes,
       ARRAY(SELECT attname::text FROM pg_partitioned_table
             JOIN pg_attribute ON attrelid = partrelid AND attnum = ANY (partattrs)
             WHERE partrelid = c.oid) AS partition_key,
       ARRAY[pg_stat_get_tuples_inserted(c.oid), pg_stat_get_tuples_updated(c.oid),
             pg_stat_get_tuples_hot_updated(c.oid), pg_stat_get_tuples_deleted(c.oid),
             -- A load that was analyzed within a second is reported late, and so counted twice.
             pg_stat_get_mod_since_analyze(c.oid) - CASE
                 WHEN pg_stat_get_tuples_updated(c.oid) + pg_stat_get_tuples_deleted(c.oid) = 0
                  AND c.reltuples > 0
                  AND pg_relation_size(c.oid) / current_setting('block_size')::int = c.relpages
                 THEN least(pg_stat_get_mod_since_analyze(c.oid),
                            greatest(0, pg_stat_get_live_tuples(c.oid) - c.reltuples::int8))
                 ELSE 0 END] AS counters,
       (SELECT extract(epoch FROM clock_timestamp() - coalesce(
                   pg_stat_get_db_stat_reset_time(oid), pg_stat_get_bgwriter_stat_reset_time()))
        FROM pg_database WHERE datname = current_database())::float8 AS seconds
FROM tree JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace
ORDER BY level DESC, c.oid
"""

# These two describe a ValueType, given `a` with an atttypid, an atttypmod and an attcollation.
_BASE_TYPE = """
CROSS JOIN LATERAL (
    WITH RECURSIVE under AS (
        SELECT oid, typbasetype, greatest(a.atttypmod, typtypmod) AS modifier
        FROM pg_type WHERE oid = a.atttypid
        UNION ALL SELECT b.oid, b.typbasetype, greatest(modifier, b.typtypmod)
        FROM pg_type b JOIN under ON b.oid = under.typbasetype
    ) SELECT oid, modifier FROM under WHERE typbasetype = 0 LIMIT 1
) base
JOIN pg_type t ON t.oid = base.oid
LEFT JOIN pg_collation co ON co.oid = a.attcollation
LEFT JOIN LATERAL (
    SELECT opcfamily, opcintype, opcnamespace FROM pg_opclass,
        LATERAL (SELECT CASE t.typcategory WHEN 'A' THEN t.typelem ELSE t.oid END) item (oid)
    WHERE opcmethod = (SELECT oid FROM pg_am WHERE amname = 'btree') AND opcdefault
      AND opcintype = ANY (item.oid || ARRAY(
          SELECT casttarget FROM pg_cast
          WHERE castsource = item.oid AND castmethod = 'b' AND castcontext = 'i'))
    ORDER BY opcintype <> item.oid, opcintype <> 'text'::regtype LIMIT 1
) btree ON true
"""
# A B-tree's support function 4 says that equal values are identical. It overlooks trailing blanks
# in bpchar, and intervals in a cluster made before 15.5. A fixed scale makes it true of numeric.
_VALUE_TYPE = """
format_type(a.atttypid, a.atttypmod) AS type, format_type(a.atttypid, -1) AS type_name,
format_type(t.oid, -1) AS base_type, t.typcategory::text AS category,
t.typtype <> 'b' OR coalesce(btree.opcnamespace, t.typnamespace) = 'pg_catalog'::regnamespace
    AS built_in,
t.typtype IN ('e', 'r', 'm') OR btree.opcfamily IS NOT NULL AS sortable,
a.attcollation::int8 AS collation, co.collisdeterministic IS NOT FALSE AS deterministic,
co.collisdeterministic IS NOT FALSE AND CASE
    WHEN t.oid IN ('numeric'::regtype, 'bpchar'::regtype) THEN base.modifier >= 0
    WHEN t.oid = 'interval'::regtype OR t.typcategory = 'A' THEN false
    ELSE t.typtype = 'e' OR EXISTS (
        SELECT FROM pg_amproc WHERE amprocfamily = btree.opcfamily
          AND amproclefttype = btree.opcintype AND amprocnum = 4)
END AS equal_means_identical
"""

VALUE_TYPE = f"""
SELECT {_VALUE_TYPE}
FROM (SELECT oid, $2::int, coalesce($3::oid, typcollation) FROM pg_type WHERE oid = $1::oid)
    a (atttypid, atttypmod, attcollation)
{_BASE_TYPE}
"""

COLUMNS = f"""
SELECT a.attrelid::int8 AS table, a.attname AS name, {_VALUE_TYPE}, a.attgenerated = 'v' AS virtual,
       a.attnotnull AND NOT EXISTS (
           SELECT FROM pg_constraint
           WHERE conrelid = a.attrelid AND contype = 'n' AND conkey[1] = a.attnum
             AND NOT convalidated
       ) AS not_null,
       has_column_privilege(a.attrelid, a.attnum, 'SELECT') AS readable,
       coalesce(CASE a.attcollation
           WHEN '"default"'::regcollation THEN (
               SELECT datlocprovider = 'b' OR datlocprovider = 'c' AND datcollate IN ('C', 'POSIX')
               FROM pg_database WHERE datname = current_database())
           ELSE (SELECT collprovider = 'b' OR collcollate IN ('C', 'POSIX')
                 FROM pg_collation WHERE oid = a.attcollation)
       END, false) AS bytewise,
       a.attlen > 0 AS fixed_width,
       coalesce(s.avg_width, nullif(greatest(a.attlen, 0), 0), 32) AS width,
       coalesce(s.null_frac, 0)::float8 AS null_share, nullif(s.n_distinct, 0)::float8 AS distinct,
       coalesce(s.correlation, 0)::float8 AS correlation
FROM json_array_elements($1::json) pair
JOIN LATERAL (SELECT * FROM pg_attribute WHERE attrelid = (pair ->> 0)::oid OFFSET 0) a
    ON a.attnum > 0 AND NOT a.attisdropped
{_BASE_TYPE}
LEFT JOIN LATERAL (
    SELECT s.* FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace,
        LATERAL (SELECT avg_width, null_frac, n_distinct, correlation, inherited FROM pg_stats
                 WHERE schemaname = n.nspname AND tablename = c.relname AND attname = a.attname
                 OFFSET 0) s
    WHERE c.oid IN (a.attrelid, (pair ->> 1)::oid)
    ORDER BY c.oid <> a.attrelid, s.inherited LIMIT 1
) s ON true
ORDER BY a.attrelid, a.attnum
"""

INDEXES = f"""
SELECT i.indrelid::int8 AS table, c.relname AS name, am.amname AS method, i.indisvalid AS valid,
       i.indisprimary AS primary, i.indisunique AS unique,
       i.indimmediate AS immediate, c.relispartition AS attached,
       i.indisreplident OR i.indisclustered OR i.indisexclusion OR i.indisunique AS required,
       coalesce(pg_relation_size(c.oid), 0) AS bytes, pg_get_expr(i.indpred, i.indrelid) AS where,
       ARRAY(SELECT attname::text FROM generate_series(i.indnkeyatts, i.indnatts - 1) k
             JOIN pg_attribute ON attrelid = i.indrelid AND attnum = i.indkey[k] ORDER BY k
       ) AS include,
       (SELECT json_agg(json_build_object(
                   'sql', pg_get_indexdef(c.oid, k + 1, false),
                   'options', i.indoption[k],
                   'opclass', (SELECT CASE WHEN NOT pg_opclass_is_visible(oid)
                                      THEN opcnamespace::regnamespace::text || '.' ELSE '' END
                                      || quote_ident(opcname)
                               FROM pg_opclass WHERE oid = i.indclass[k] AND NOT opcdefault),
                   'collation', (SELECT i.indcollation[k]::regcollation::text FROM pg_attribute
                                 WHERE attrelid = i.indrelid AND attnum = i.indkey[k]
                                   AND i.indcollation[k] NOT IN (0, attcollation))) ORDER BY k)
        FROM generate_series(0, i.indnkeyatts - 1) k)::text AS keys
FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_am am ON am.oid = c.relam
WHERE i.indrelid = ANY ({_OIDS})
ORDER BY c.oid
"""

# Through to_jsonb, a column that older servers lack is NULL.
FOREIGN_KEYS = """
SELECT conname AS name, conrelid::int8 AS table, confrelid::int8 AS target,
       coalesce(pg_partition_root(conrelid), conrelid)::oid::int8 AS root,
       coalesce(pg_partition_root(confrelid), confrelid)::oid::int8 AS target_root,
       ARRAY(SELECT attname::text FROM unnest(conkey) WITH ORDINALITY k (number, place)
             JOIN pg_attribute ON attrelid = conrelid AND attnum = number ORDER BY place)
           AS columns,
       ARRAY(SELECT attname::text FROM unnest(confkey) WITH ORDINALITY k (number, place)
             JOIN pg_attribute ON attrelid = confrelid AND attnum = number ORDER BY place)
           AS target_columns,
       confdeltype = 'c' AS cascades, convalidated AS validated, condeferrable AS deferrable,
       (to_jsonb(c) ->> 'conenforced')::bool IS NOT FALSE AS enforced,
       (to_jsonb(c) ->> 'conperiod')::bool IS TRUE AS has_period
FROM pg_constraint c
WHERE contype = 'f' AND conparentid = 0 AND $1::oid IN (conrelid, confrelid)
ORDER BY oid
"""

FUNCTIONS = """
SELECT proname AS name, provolatile = 'v' AS volatile, lanname IN ('c', 'internal') AS compiled,
       prokind IN ('a', 'w') AS aggregate, proretset AS returns_set,
       pronamespace = 'pg_catalog'::regnamespace AS built_in, nspname AS schema,
       provolatile = 'i' AS immutable
FROM pg_proc JOIN pg_language l ON l.oid = prolang JOIN pg_namespace n ON n.oid = pronamespace
WHERE proname = ANY (ARRAY(SELECT json_array_elements_text($1::json)::name))
"""

OPERATORS = """
SELECT nspname AS schema, format_type(oprleft, -1) AS left, format_type(oprright, -1) AS right,
       EXISTS (SELECT FROM pg_amop JOIN pg_opclass ON opcfamily = amopfamily
               WHERE amopopr IN (o.oid, o.oprnegate) AND opcdefault
                 AND opcmethod = (SELECT oid FROM pg_am WHERE amname = 'btree')) AS orders_type
FROM pg_operator o JOIN pg_namespace n ON n.oid = oprnamespace
WHERE oprname = $1::name
"""

OPERATOR_CLASSES = """
SELECT DISTINCT amname AS method, typname AS type, opcdefault AS default,
       typnamespace = 'pg_catalog'::regnamespace AS built_in_type,
       CASE WHEN opcdefault THEN NULL WHEN $2::jsonb ? nspname THEN quote_ident(opcname)
            ELSE format('%I.%I', nspname, opcname) END AS spelled
FROM pg_operator o JOIN pg_amop ON amopopr = o.oid
JOIN pg_opclass ON opcfamily = amopfamily AND opcintype = amoplefttype
JOIN pg_am am ON am.oid = opcmethod JOIN pg_type t ON t.oid = opcintype
JOIN pg_namespace n ON n.oid = opcnamespace
WHERE oprname = $1::name
ORDER BY opcdefault DESC, spelled, type
"""

INDEXABLE_FUNCTIONS = """
SELECT proname AS name FROM pg_proc
WHERE oid >= 16384 AND prosupport <> 0 AND prorettype = 'bool'::regtype AND proargtypes[0] IN (
    SELECT opcintype FROM pg_opclass JOIN pg_am am ON am.oid = opcmethod
    WHERE amname = 'gist' AND opcdefault)
"""

# Objects below FirstNormalObjectId come with PostgreSQL.
ADDED_CASTS = """
SELECT format_type(castsource, -1) AS source, format_type(casttarget, -1) AS target
FROM pg_cast WHERE oid >= 16384
"""

UNNAMED_VOLATILE = """
SELECT FROM pg_proc WHERE provolatile = 'v' AND oid IN (
    SELECT oprcode FROM pg_operator WHERE oid >= 16384
    UNION ALL SELECT castfunc FROM pg_cast WHERE oid >= 16384)
LIMIT 1
"""

NAMED = """
SELECT FROM (
    SELECT relname, relnamespace FROM pg_class
    UNION ALL SELECT stxname, stxnamespace FROM pg_statistic_ext
) named (name, schema)
WHERE schema = (SELECT oid FROM pg_namespace WHERE nspname = $1::name) AND name = $2::name
"""

BARRIER = """
SELECT oid FROM pg_class, pg_options_to_table(reloptions)
WHERE oid = $1::oid AND CASE WHEN option_name = 'security_barrier' THEN option_value::boolean END
"""

VIEW_DEFINITION = "SELECT pg_get_viewdef($1::oid) AS sql"

CREATED_EXTENSIONS = """
SELECT extname AS name, nspname AS schema, extversion AS version
FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace
"""
