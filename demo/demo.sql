SELECT $$SELECT o.id, o.created_at, o.total
FROM orders o JOIN customers c ON c.id = o.customer_id
WHERE c.email = 'Customer4242@example.com'
ORDER BY o.created_at DESC LIMIT 3$$ AS query \gset

\echo
\echo A slow query:
\echo :query
\echo
:query \g /dev/null
\timing on
:query;
\timing off

\echo
\echo 'SELECT * FROM surgeon.diagnose(...);'
SELECT * FROM surgeon.diagnose(:'query');

\echo Applying the advice:
SELECT string_agg(sql || ';', E'\n' ORDER BY position) AS advice FROM surgeon.recommendations \gset
\echo :advice
SELECT sql FROM surgeon.recommendations ORDER BY position \gexec

\echo
\echo The same query again:
:query \g /dev/null
\timing on
:query;
