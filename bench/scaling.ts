import assert from 'node:assert/strict';
import { runCalls, tool, type ToolCall } from 'volley';
import { median, repeat, repeats, timed } from './harness/measure.ts';
import { atMost, type Benchmark, ms, times } from './harness/table.ts';

const REPEATS = 15;

type Args = { key: string };
const execute = async ({ key }: Args) => key;
const tools = [
  tool({ name: 'plain', execute }),
  tool({ name: 'write', writes: ({ key }: Args) => key, execute }),
  tool({ name: 'read', readOnly: true, reads: ({ key }: Args) => key, execute }),
];

/** The tool and key of the call at `index` among `count`. */
const SHAPES: Record<string, (index: number, count: number) => [string, string]> = {
  'No keys': () => ['plain', ''],
  'A key each': (index) => ['write', `d/${index}`],
  'One key': () => ['write', 'd'],
  'Writes of `d/i`, then reads of `d`': (index, count) =>
    index < count / 2 ? ['write', `d/${index}`] : ['read', 'd'],
};

const batchOf = (shape: (typeof SHAPES)[string], count: number): ToolCall[] =>
  Array.from({ length: count }, (_, index) => {
    const [name, key] = shape(index, count);
    return { id: `c${index}`, name, arguments: JSON.stringify({ key }) };
  });

async function viaVolley(calls: ToolCall[]): Promise<void> {
  const results = await runCalls(tools, calls);
  assert.equal(results.filter(({ status }) => status === 'ok').length, calls.length);
}

const bare = async (call: ToolCall) =>
  JSON.stringify(await execute(JSON.parse(call.arguments as string)));

async function inTurn(calls: ToolCall[]): Promise<void> {
  for (const call of calls) await bare(call);
}

export default (async () => {
  const plain = SHAPES['No keys']!;
  const cases = [
    ...Object.entries(SHAPES).map(([name, shape]) => ({ name, shape, run: viaVolley })),
    { name: 'Sequential loop, no keys', shape: plain, run: inTurn },
    {
      name: '`Promise.all`, no keys',
      shape: plain,
      run: (calls: ToolCall[]) => Promise.all(calls.map(bare)),
    },
  ];
  const [rows, targets] = [[] as string[][], [] as ReturnType<typeof atMost>[]];
  for (const { name, shape, run } of cases) {
    const [small, large] = [batchOf(shape, 1000), batchOf(shape, 10_000)];
    await run(large);
    // Ten small batches make one sample, so that both sizes pay their share of garbage collection.
    const tenSmall = async () => {
      for (let batch = 0; batch < 10; batch++) await run(small);
    };
    const samples = await repeat(REPEATS, async () => ({
      few: (await timed(tenSmall)) / 10,
      many: await timed(() => run(large)),
    }));
    const [few, many] = [median(samples.map((s) => s.few)), median(samples.map((s) => s.many))];
    rows.push([name, ms(few), ms(many), times(many / few)]);
    if (run === viaVolley)
      targets.push(atMost(`10,000 calls against 1,000: ${name}`, many / few, 12));
  }
  return [
    {
      title: 'Cost against the size of a batch',
      note: `\`runCalls\` on instant tools, with no model. Median of ${repeats(REPEATS)}.`,
      head: ['Calls', '1,000', '10,000', 'Ratio'],
      rows,
      targets,
    },
  ];
}) satisfies Benchmark;
