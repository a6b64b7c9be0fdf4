-- Inserts, an index and joins. The number of rows is filled in by workloads.py.
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, region INTEGER);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, amount INTEGER, note TEXT);

INSERT INTO customers
SELECT value, printf('customer %x', value * 2654435761 % 1000003), value * 31 % 17
FROM generate_series(1, {rows} / 10);

INSERT INTO orders
SELECT value, 1 + value * 48271 % 2147483647 % ({rows} / 10), value * 7919 % 1000,
       printf('item-%d', value * 104729 % 5003)
FROM generate_series(1, {rows});

CREATE INDEX orders_by_customer ON orders (customer, amount);

SELECT region, count(*), sum(amount), count(DISTINCT note)
FROM customers JOIN orders ON orders.customer = customers.id
GROUP BY region ORDER BY region;

SELECT name, sum(amount) AS total
FROM orders JOIN customers ON orders.customer = customers.id
WHERE note LIKE '%1%' GROUP BY name ORDER BY total DESC, name LIMIT 10;

SELECT count(*)
FROM orders AS first JOIN orders AS second
ON first.customer = second.customer AND first.amount < second.amount;
