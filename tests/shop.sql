-- The tables that most tests read. Every value follows from its row's number.
CREATE FUNCTION pg_temp.spread(i int, salt int, n int) RETURNS int
    IMMUTABLE RETURN abs(hashint4extended(i, salt) % n);

CREATE TABLE customer (id int PRIMARY KEY, email varchar(80) NOT NULL UNIQUE, name text NOT NULL, country text NOT NULL);
INSERT INTO customer
SELECT i, 'Buyer' || i || '@Example.com', initcap(md5(i::text)), 'c' || pg_temp.spread(i, 1, 40)
FROM generate_series(1, 30000) i;

CREATE TABLE purchase (
    id int PRIMARY KEY, customer_id int NOT NULL REFERENCES customer, store int NOT NULL, status text NOT NULL,
    placed_at timestamp NOT NULL, shipped_at timestamp, amount int NOT NULL, remark text
);
INSERT INTO purchase
SELECT i, 1 + pg_temp.spread(i, 1, 30000), pg_temp.spread(i, 2, 50),
       CASE WHEN pg_temp.spread(i, 3, 50) = 0 THEN 'open' WHEN i % 5 = 0 THEN 'void' ELSE 'paid' END,
       placed, CASE WHEN pg_temp.spread(i, 4, 100) > 0 THEN placed + interval '1 day' END,
       pg_temp.spread(i, 5, 100000), md5(i::text)
FROM generate_series(1, 100000) i,
    LATERAL (SELECT timestamp '2025-01-01' + pg_temp.spread(i, 6, 500000) * interval '1 min') p (placed);

CREATE TABLE article (id int PRIMARY KEY, title text, body text, tags text[], facts jsonb, offer tsrange, spot point, raw json);
INSERT INTO article
SELECT i, md5(i::text), 'about t' || pg_temp.spread(i, 1, 5000) || ' and t' || pg_temp.spread(i, 2, 5000),
       ARRAY['g' || pg_temp.spread(i, 3, 4000), 'all'],
       jsonb_build_object('sku', 's' || i, 'k' || pg_temp.spread(i, 4, 900), true),
       tsrange(day, day + interval '1 h'), point(pg_temp.spread(i, 6, 9999), pg_temp.spread(i, 7, 9999)), '{"a": 1}'
FROM generate_series(1, 40000) i,
    LATERAL (SELECT timestamp '2025-01-01' + pg_temp.spread(i, 5, 500000) * interval '1 min') d (day);

CREATE TABLE colour (id int PRIMARY KEY, name text NOT NULL);
INSERT INTO colour VALUES (1, 'red'), (2, 'green');

CREATE VIEW sale AS SELECT id, customer_id AS buyer, amount FROM purchase;
CREATE SEQUENCE ticket;
GRANT USAGE, SELECT ON SEQUENCE ticket TO reader;
