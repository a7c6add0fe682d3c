CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT, amount REAL);
WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 200000 * @scale)
INSERT INTO orders SELECT id, printf('customer %d', id * 7919 % 5003), id % 997 / 10.0 FROM ids;
CREATE INDEX by_customer ON orders (customer, amount);
SELECT customer, sum(amount) FROM orders GROUP BY customer ORDER BY 2 DESC LIMIT 10;
SELECT count(*) FROM orders a JOIN orders b USING (customer, amount) WHERE a.customer LIKE '%1%';
UPDATE orders SET amount = amount * 1.1 WHERE id % 3 = 0;
