// Queries share a pool. Those on different rows overlap, and those on one row keep their order.
// It works in a schema of its own, which it drops at the end.
import pg from 'pg';
import { Agent, key, limit, tool } from 'volley';
import { z } from 'zod';
import { logCalls } from './support/log-calls.ts';
import { scripted, toolCall } from './support/script.ts';

const connectionString = process.env.DATABASE_URL;
if (!connectionString) {
  console.error('Set DATABASE_URL, such as postgres://postgres@localhost/postgres.');
  process.exit(1);
}

const CONNECTIONS = 4;
const schema = `volley_example_${crypto.randomUUID().slice(0, 8)}`;
const pool = new pg.Pool({
  connectionString,
  max: CONNECTIONS,
  options: `-c search_path=${schema}`,
});
// Calls wait here and not in the pool, so conversations take turns and an abort frees their place.
const limits = [limit({ name: 'database', concurrency: CONNECTIONS })];

const adjustStock = tool({
  name: 'adjust_stock',
  description: 'Add to or take from the stock of an item, and return what is left.',
  input: z.object({ item: z.string(), by: z.int() }),
  writes: ({ item }) => key('stock', item),
  limits,
  execute: async ({ item, by }) => {
    const { rows } = await pool.query<{ count: number }>(
      'UPDATE stock SET count = count + $2 WHERE item = $1 RETURNING count',
      [item, by],
    );
    if (!rows[0]) throw new Error(`There is no item named "${item}".`);
    return rows[0].count;
  },
});

const totalStock = tool({
  name: 'total_stock',
  description: 'Count everything in stock.',
  readOnly: true,
  // The key `stock` covers every `stock/ITEM`, so this sees all the changes that came before it.
  reads: 'stock',
  limits,
  execute: async () => {
    const { rows } = await pool.query<{ total: number }>(
      'SELECT sum(count)::int AS total FROM stock',
    );
    return rows[0]?.total;
  },
});

const agent = new Agent({
  name: 'storekeeper',
  model: scripted(
    [
      toolCall('adjust_stock', { item: 'bolts', by: 50 }),
      // Out of order, this would break the table's check.
      toolCall('adjust_stock', { item: 'bolts', by: -30 }),
      toolCall('adjust_stock', { item: 'nuts', by: -5 }),
      toolCall('total_stock'),
    ],
    ({ results }) => `There are ${results.slice(-1).join()} parts in stock.`,
  ),
  tools: [adjustStock, totalStock],
});

await pool.query(`
  CREATE SCHEMA ${schema};
  CREATE TABLE stock (item text PRIMARY KEY, count int NOT NULL CHECK (count >= 0));
  INSERT INTO stock VALUES ('bolts', 0), ('nuts', 12);
`);
try {
  const prompt = 'Receive 50 bolts, then ship 30 bolts and 5 nuts. What is left?';
  const { text, settled } = await agent.run(prompt, { onEvent: logCalls() });
  console.log(text);
  // A call can outlive its run after a timeout or an abort. Wait before taking its pool away.
  await settled;
} finally {
  await pool.query(`DROP SCHEMA ${schema} CASCADE`);
  await pool.end();
}
