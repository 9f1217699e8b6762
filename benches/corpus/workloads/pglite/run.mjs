// Usage: node run.mjs MODULE.wasm
import { importSwapped } from "./swap.mjs";

const { PGlite } = await importSwapped("dist/index.js", "dist/pglite.wasm");
const database = await PGlite.create();
const results = await database.exec(`
  CREATE TABLE orders AS SELECT i AS id, i * 48271::bigint % 5003 AS customer,
    (i * 7919 % 100000 / 100.0)::numeric(8, 2) AS price,
    jsonb_build_object('note', md5(i::text)) AS details
    FROM generate_series(1, 40000) i;
  CREATE INDEX ON orders(customer);
  CREATE FUNCTION steps(n bigint) RETURNS int LANGUAGE plpgsql AS $$
    DECLARE count int := 0;
    BEGIN
      WHILE n > 1 LOOP
        n := CASE n % 2 WHEN 0 THEN n / 2 ELSE 3 * n + 1 END;
        count := count + 1;
      END LOOP;
      RETURN count;
    END $$;
  SELECT customer, sum(price), rank() OVER (ORDER BY sum(price) DESC) FROM orders
    GROUP BY 1 ORDER BY 3, 1 LIMIT 5;
  SELECT count(*), sum(a.price - b.price) FROM orders a JOIN orders b USING (customer)
    WHERE a.details ->> 'note' ~ '^[0-3].*ab' AND a.price > b.price;
  SELECT max(steps(id)) FROM orders WHERE id <= 1000;
`);
for (const { rows } of results) console.log(JSON.stringify(rows));
// An error unwinds with longjmp.
await database.query("SELECT 1 / (id - 7) FROM orders").catch((error) => console.log(error.message));
await database.close();
