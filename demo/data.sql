\echo Loading 20,000 customers and 400,000 orders.
SET client_min_messages = warning;
CREATE EXTENSION sql_surgeon CASCADE;
SELECT format('CREATE EXTENSION %I', name) FROM pg_available_extensions WHERE name IN ('hypopg', 'pg_trgm') \gexec

CREATE TABLE customers (id int PRIMARY KEY, email text NOT NULL UNIQUE, country text NOT NULL);
INSERT INTO customers
SELECT i, format('Customer%s@example.com', i), (ARRAY['BR', 'DE', 'IN', 'JP', 'US'])[1 + i % 5]
FROM generate_series(1, 20000) i;

CREATE TABLE orders (
    id int PRIMARY KEY, customer_id int NOT NULL, status text NOT NULL, created_at timestamptz NOT NULL,
    total numeric(10, 2) NOT NULL, note text
);
INSERT INTO orders
SELECT i, 1 + abs(hashint4(i) % 20000), CASE WHEN i % 41 = 0 THEN 'pending' ELSE 'shipped' END,
       timestamptz '2025-01-01' + abs(hashint4(-i) % 500000) * interval '1 min', abs(hashint4(i) % 49999) / 100.0,
       md5(i::text)
FROM generate_series(1, 400000) i;
ALTER TABLE orders ADD FOREIGN KEY (customer_id) REFERENCES customers;

SELECT pg_stat_force_next_flush() \gset
VACUUM ANALYZE;
RESET client_min_messages;
