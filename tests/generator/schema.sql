CREATE EXTENSION citext;
CREATE EXTENSION IF NOT EXISTS pg_trgm;
DO $$ BEGIN
    CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
EXCEPTION WHEN feature_not_supported THEN  -- a server without ICU has no such collation
    CREATE COLLATION caseless FROM "POSIX";
END $$;
CREATE TYPE pair AS (x int, y int);
CREATE DOMAIN quantity AS smallint;

-- Every table has these columns. Only line is always unique, and nothing says so.
CREATE TABLE log (
    id int NOT NULL, parent int NOT NULL, "Group" int NOT NULL, n int, m int NOT NULL, line int NOT NULL,
    small quantity, big bigint, price numeric(8, 2), amount numeric NOT NULL, ratio float8, term interval NOT NULL,
    word text, code varchar(8), folded citext, loose text COLLATE caseless,
    at timestamp, zoned timestamptz NOT NULL, day date, tags int[], doc jsonb, flag boolean, pair pair, token uuid
);
CREATE TABLE shop (LIKE log, PRIMARY KEY (id));
CREATE TABLE team (LIKE log, PRIMARY KEY (id));
CREATE TABLE item (LIKE log, PRIMARY KEY (id), FOREIGN KEY (parent) REFERENCES shop, FOREIGN KEY (m) REFERENCES team);
CREATE TABLE "Ledger" (LIKE item INCLUDING INDEXES, FOREIGN KEY (parent) REFERENCES shop);
CREATE INDEX ON item USING gin (doc);
CREATE INDEX ON shop USING gin (doc);
CREATE INDEX ON item (zoned);
CREATE INDEX ON item (parent);
CREATE VIEW flagged AS SELECT * FROM item WHERE flag;
CREATE VIEW priced AS
    SELECT id, parent, "Group", n * m AS n, m, line, small, big, price, amount, ratio, term, word, code, folded, loose,
           at, zoned, day, tags, doc, flag, pair, token
    FROM item;

CREATE VIEW per_shop AS SELECT parent AS k, max(n) AS v FROM item GROUP BY parent;
CREATE VIEW per_team AS SELECT m AS k, max(n) AS v FROM team GROUP BY m;
CREATE VIEW guarded WITH (security_barrier) AS SELECT parent AS k, count(*) AS v FROM item WHERE flag GROUP BY parent;
CREATE VIEW overview AS SELECT shop.id AS k, per_shop.v FROM shop LEFT JOIN per_shop ON per_shop.k = shop.id;

-- The application sees only some teams, and not the ledger's key or tokens.
ALTER TABLE team ENABLE ROW LEVEL SECURITY;
CREATE POLICY visible ON team USING (flag IS NOT FALSE);
GRANT SELECT, INSERT, UPDATE, DELETE ON log, shop, team, item, flagged, priced TO reader;
GRANT SELECT ON per_shop, per_team, guarded, overview TO reader;
GRANT SELECT (parent, "Group", n, m, line, small, big, price, amount, ratio, term, word, code, folded, loose, at, zoned,
              day, tags, doc, flag, pair), UPDATE, DELETE ON "Ledger" TO reader;

CREATE FUNCTION "Letters"(text) RETURNS SETOF text LANGUAGE sql IMMUTABLE ROWS 2 RETURN string_to_table($1, NULL);
CREATE FUNCTION items_of(shop int) RETURNS TABLE (line int, n int) LANGUAGE sql STABLE
    AS 'SELECT line, n FROM public.item WHERE parent = shop';
CREATE AGGREGATE "Total"(int) (sfunc = int84pl, stype = bigint, initcond = 0);
CREATE FUNCTION nvl(int, int) RETURNS int LANGUAGE sql IMMUTABLE RETURN coalesce($2, $1);
CREATE FUNCTION lower(int) RETURNS int LANGUAGE plpgsql VOLATILE AS 'BEGIN RETURN $1; END';

-- Some of these win by their argument types, and the rest if this schema comes before pg_catalog.
CREATE SCHEMA shadow;
GRANT USAGE ON SCHEMA shadow TO reader;
CREATE AGGREGATE shadow.max(int) (sfunc = int4smaller, stype = int);
CREATE AGGREGATE shadow.min(quantity) (sfunc = int2larger, stype = smallint);
CREATE AGGREGATE shadow.count(int) (sfunc = int8inc_any, stype = bigint, initcond = 1);
CREATE FUNCTION shadow.left(varchar, int) RETURNS text LANGUAGE sql IMMUTABLE RETURN right($1, $2);
CREATE FUNCTION shadow.date_trunc(text, date) RETURNS date LANGUAGE sql IMMUTABLE RETURN $2 - 40;
CREATE FUNCTION shadow.date_part(text, timestamp) RETURNS int LANGUAGE sql IMMUTABLE RETURN 2024;
CREATE FUNCTION shadow.date(timestamp) RETURNS date LANGUAGE sql IMMUTABLE RETURN $1::date + 1;
CREATE FUNCTION shadow.alike(varchar, varchar) RETURNS bool LANGUAGE sql IMMUTABLE RETURN lower($1) = lower($2);
CREATE OPERATOR shadow.= (leftarg = varchar, rightarg = varchar, function = shadow.alike);
CREATE FUNCTION shadow.capped(quantity, int) RETURNS int LANGUAGE sql IMMUTABLE RETURN least($1::int + $2, 3);
CREATE OPERATOR shadow.+ (leftarg = quantity, rightarg = int, function = shadow.capped);
CREATE FUNCTION shadow.starts(int[], int[]) RETURNS bool LANGUAGE sql IMMUTABLE RETURN $1[1] = $2[1];
CREATE OPERATOR shadow.@> (leftarg = int[], rightarg = int[], function = shadow.starts);
