-- These questions and their queries are model-written.

-- easy: How many customers are there?
SELECT count(*) FROM customers;

-- easy: List the email of each customer in Japan.
SELECT email FROM customers WHERE country = 'Japan';

-- easy: Give the name and price of the 5 most expensive products, most expensive first.
SELECT name, price FROM products ORDER BY price DESC LIMIT 5;

-- easy: How many orders are cancelled?
SELECT count(*) FROM orders WHERE status = 'cancelled';

-- easy: List the name of each product with no stock.
SELECT name FROM products WHERE stock = 0;

-- easy: List the distinct payment methods in alphabetical order.
SELECT DISTINCT method FROM payments ORDER BY method;

-- easy: What is the average rating of all reviews, rounded to 2 decimals?
SELECT round(avg(rating), 2) FROM reviews;

-- easy: How many customers have no phone number?
SELECT count(*) FROM customers WHERE phone IS NULL;

-- easy: List the order_id of each order placed in February 2024.
SELECT order_id FROM orders WHERE order_date >= '2024-02-01' AND order_date < '2024-03-01';

-- easy: Give the lowest and the highest price among the products that are not discontinued.
SELECT min(price), max(price) FROM products WHERE NOT discontinued;

-- medium: Give each country and its number of customers.
SELECT country, count(*) FROM customers GROUP BY country;

-- medium: For each category that has products of its own, give its name and the number of those products.
SELECT c.name, count(*) FROM categories c JOIN products p USING (category_id) GROUP BY c.name;

-- medium: Give each payment method and the total amount paid by it, largest total first.
SELECT method, sum(amount) FROM payments GROUP BY method ORDER BY 2 DESC;

-- medium: Give the customer_id and number of orders of each customer with more than 7 orders of any status.
SELECT customer_id, count(*) FROM orders GROUP BY customer_id HAVING count(*) > 7;

-- medium: List the name of each product that is in no order.
SELECT name FROM products p WHERE NOT EXISTS (SELECT 1 FROM order_items i WHERE i.product_id = p.product_id);

-- medium: Give each month of 2024, as a number from 1 to 12, and the number of orders placed in it, in month order.
SELECT extract(month FROM order_date), count(*) FROM orders
WHERE extract(year FROM order_date) = 2024 GROUP BY 1 ORDER BY 1;

-- medium: What is the total value of the items of all delivered orders?
SELECT sum(i.quantity * i.unit_price) FROM order_items i JOIN orders o USING (order_id) WHERE o.status = 'delivered';

-- medium: For each category that has a parent, give its name and its parent's name.
SELECT c.name, p.name FROM categories c JOIN categories p ON p.category_id = c.parent_id;

-- medium: For orders that have a shipping date, what is the average number of days from ordering to shipping, rounded to 1 decimal?
SELECT round(avg(shipped_date - order_date), 1) FROM orders;

-- medium: Give the name and average rating, rounded to 2 decimals, of each product with at least 9 reviews.
SELECT p.name, round(avg(r.rating), 2) FROM products p JOIN reviews r USING (product_id)
GROUP BY p.name HAVING count(*) >= 9;

-- hard: Give the email and total order value of the 5 customers with the highest total, leaving out cancelled orders, highest first.
SELECT c.email, sum(i.quantity * i.unit_price)
FROM customers c JOIN orders o USING (customer_id) JOIN order_items i USING (order_id)
WHERE o.status <> 'cancelled' GROUP BY c.email ORDER BY 2 DESC LIMIT 5;

-- hard: Give the name and price of each product that costs more than the average price of the products in its own category.
SELECT name, price FROM products p WHERE price > (SELECT avg(price) FROM products WHERE category_id = p.category_id);

-- hard: Give each country and the percentage, from 0 to 100 and rounded to 1 decimal, of its customers' orders that are cancelled.
SELECT c.country, round(100.0 * count(*) FILTER (WHERE o.status = 'cancelled') / count(*), 1)
FROM customers c JOIN orders o USING (customer_id) GROUP BY c.country;

-- hard: List the customer_id of each customer who placed an order in 2023 and none in 2024, counting orders of any status.
SELECT customer_id FROM orders WHERE extract(year FROM order_date) = 2023
EXCEPT SELECT customer_id FROM orders WHERE extract(year FROM order_date) = 2024;

-- hard: For each category that has products of its own, give its name, and the name and price of the most expensive of them.
SELECT c.name, p.name, p.price FROM categories c JOIN products p USING (category_id)
WHERE p.price = (SELECT max(price) FROM products WHERE category_id = c.category_id);

-- hard: Give the order_id and the amount still owed for each order that has payments, but whose payments total less than the value of its items.
SELECT order_id, value - paid
FROM (SELECT order_id, sum(quantity * unit_price) AS value FROM order_items GROUP BY order_id) v
JOIN (SELECT order_id, sum(amount) AS paid FROM payments GROUP BY order_id) p USING (order_id)
WHERE paid < value;

-- hard: List the review_id of each review whose customer has no order, of any status, that contains the reviewed product.
SELECT review_id FROM reviews r WHERE NOT EXISTS (
    SELECT 1 FROM orders o JOIN order_items i USING (order_id)
    WHERE o.customer_id = r.customer_id AND i.product_id = r.product_id
);

-- hard: Give the name of every category and the number of its own products that are discontinued, with 0 where there are none.
SELECT c.name, count(p.product_id)
FROM categories c LEFT JOIN products p ON p.category_id = c.category_id AND p.discontinued GROUP BY c.name;

-- hard: What is the median value of an order's items, over the delivered orders, rounded to the nearest whole number?
SELECT round(percentile_cont(0.5) WITHIN GROUP (ORDER BY value)::numeric) FROM (
    SELECT sum(i.quantity * i.unit_price) AS value FROM orders o JOIN order_items i USING (order_id)
    WHERE o.status = 'delivered' GROUP BY order_id
) totals;

-- hard: List the email of each customer who has ordered products of at least 7 different categories, counting orders of any status.
SELECT c.email
FROM customers c JOIN orders USING (customer_id) JOIN order_items USING (order_id) JOIN products p USING (product_id)
GROUP BY c.email HAVING count(DISTINCT p.category_id) >= 7;

-- extra_hard: For each month of 2024, give its number from 1 to 12, the amount paid in it, and the running total for the year, in month order.
SELECT month, paid, sum(paid) OVER (ORDER BY month) FROM (
    SELECT extract(month FROM paid_on) AS month, sum(amount) AS paid FROM payments
    WHERE extract(year FROM paid_on) = 2024 GROUP BY 1
) months ORDER BY month;

-- extra_hard: Give the name of each top-level category and the revenue from delivered orders of the products anywhere beneath it.
WITH RECURSIVE tree AS (
    SELECT category_id, name AS root FROM categories WHERE parent_id IS NULL
    UNION ALL SELECT c.category_id, t.root FROM categories c JOIN tree t ON c.parent_id = t.category_id
)
SELECT root, sum(i.quantity * i.unit_price)
FROM tree JOIN products USING (category_id) JOIN order_items i USING (product_id) JOIN orders o USING (order_id)
WHERE o.status = 'delivered' GROUP BY root;

-- extra_hard: For each country, find the 2 products with the most revenue from its customers' delivered orders. Give the country, the product's name and that revenue.
SELECT country, name, revenue FROM (
    SELECT c.country, p.name, sum(i.quantity * i.unit_price) AS revenue,
           rank() OVER (PARTITION BY c.country ORDER BY sum(i.quantity * i.unit_price) DESC) AS place
    FROM customers c JOIN orders o USING (customer_id) JOIN order_items i USING (order_id) JOIN products p USING (product_id)
    WHERE o.status = 'delivered' GROUP BY c.country, p.name
) ranked WHERE place <= 2;

-- extra_hard: Give the customer_id and the longest gap in days between two consecutive orders of any status, for each customer whose longest gap exceeds 400 days.
SELECT customer_id, max(gap) FROM (
    SELECT customer_id, order_date - lag(order_date) OVER (PARTITION BY customer_id ORDER BY order_date) AS gap FROM orders
) gaps GROUP BY customer_id HAVING max(gap) > 400;

-- extra_hard: For each pair of products that are together in at least 4 orders of any status, give the lower product_id, the higher product_id and the number of those orders.
SELECT a.product_id, b.product_id, count(*)
FROM order_items a JOIN order_items b ON a.order_id = b.order_id AND a.product_id < b.product_id
GROUP BY 1, 2 HAVING count(*) >= 4;

-- extra_hard: For each quarter of 2024, give its number from 1 to 4 and the percentage change in the number of orders from the same quarter of 2023, rounded to 1 decimal, in quarter order.
SELECT extract(quarter FROM order_date), round(
    100.0 * count(*) FILTER (WHERE extract(year FROM order_date) = 2024)
    / count(*) FILTER (WHERE extract(year FROM order_date) = 2023) - 100, 1)
FROM orders GROUP BY 1 ORDER BY 1;

-- extra_hard: Give each signup year, and the percentage, from 0 to 100 and rounded to 1 decimal, of all the customers who signed up in it who have at least 3 delivered orders.
SELECT extract(year FROM signup_date), round(100.0 * count(*) FILTER (WHERE delivered >= 3) / count(*), 1) FROM (
    SELECT c.signup_date, count(o.order_id) AS delivered
    FROM customers c LEFT JOIN orders o ON o.customer_id = c.customer_id AND o.status = 'delivered' GROUP BY c.customer_id
) counts GROUP BY 1;

-- extra_hard: A customer whom nobody referred has depth 0, and any other is 1 deeper than their referrer. Give each depth and its number of customers, shallowest first.
WITH RECURSIVE chain AS (
    SELECT customer_id, 0 AS depth FROM customers WHERE referred_by IS NULL
    UNION ALL SELECT c.customer_id, depth + 1 FROM customers c JOIN chain ON c.referred_by = chain.customer_id
)
SELECT depth, count(*) FROM chain GROUP BY depth ORDER BY depth;

-- extra_hard: Taking products from the highest revenue to the lowest, over orders of any status, how many are needed to reach at least half of all revenue?
SELECT count(*) + 1 FROM (
    SELECT sum(sum(quantity * unit_price)) OVER (ORDER BY sum(quantity * unit_price) DESC, product_id) AS running,
           sum(sum(quantity * unit_price)) OVER () AS total
    FROM order_items GROUP BY product_id
) shares WHERE running < total / 2;

-- extra_hard: List the customer_id of each customer who has paid by every payment method that occurs in the payments.
SELECT o.customer_id FROM orders o JOIN payments p USING (order_id)
GROUP BY o.customer_id HAVING count(DISTINCT p.method) = (SELECT count(DISTINCT method) FROM payments);
