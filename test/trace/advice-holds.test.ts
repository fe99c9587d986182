import fc from 'fast-check';
import { expect, test } from 'vitest';
import { limit, sequential, tool } from 'volley';
import { scriptedModel } from 'volley/testing';
import type { Advice } from 'volley/trace';
import { agentOf, call, dataOf, simulate, sleep, timed } from './simulate.ts';

const NAMES = 'plain look scan get put shell ask pooled paced flaky slow helper'.split(' ');

const workloads = fc.record({
  turns: fc.array(
    fc.array(
      fc.record({
        name: fc.constantFrom(...NAMES),
        ms: fc.integer({ min: 0, max: 40 }).map((n) => n * 25),
        key: fc.constantFrom('a', 'b'),
      }),
      { minLength: 1, maxLength: 7 },
    ),
    { minLength: 1, maxLength: 3 },
  ),
  mode: fc.constantFrom('default', 'default', 'default', 'capped', 'sequential'),
});
type Workload = typeof workloads extends fc.Arbitrary<infer Value> ? Value : never;

/** Runs the workload, with the change that `advice` asks for. */
function run({ turns, mode }: Workload, advice?: Advice) {
  const told = (kind: Advice['kind'], subject: string) =>
    advice?.kind === kind && advice.message.includes(`\`${subject}\``);
  const limits = (name: string, options: object) =>
    told('limit', name) ? [] : [limit({ name, ...options })];
  const keyOf = ({ key }: { key: string }, { id }: { id: string }) =>
    told('key', key) ? `${key}/${id}` : key;
  const declared = (name: string, rules: Parameters<typeof timed>[1] = {}) => ({
    ...rules,
    ...(told('read-only', name) && { readOnly: true }),
    ...((told('read-only', name) || told('reads', name)) &&
      advice?.message.includes('reads: []') && { reads: [] }),
  });
  const make = (name: string, rules?: Parameters<typeof timed>[1]) =>
    timed(name, declared(name, rules));

  const helper = agentOf([], {
    name: 'helper',
    tools: [make('inner')],
    model: scriptedModel(
      ({ turn, messages: [first] }) =>
        turn > 0 ? 'Done.' : [call('inner', Number(first?.content)), call('inner', 50)],
      { decodeMs: 100 },
    ),
  });
  const tools = [
    make('plain'),
    make('look', { reads: keyOf }),
    make('scan', { readOnly: true }),
    make('get', { readOnly: true, reads: keyOf }),
    make('put', { writes: keyOf }),
    make('shell', { exclusive: !told('exclusive', 'shell') }),
    make('ask', { needsApproval: !told('approval', 'ask') }),
    make('pooled', { limits: limits('pool', { concurrency: 2 }) }),
    make('paced', { limits: limits('pace', { rate: { calls: 1, perMs: 337 } }) }),
    make('slow', { background: { afterMs: 200 } }),
    tool<any>({
      name: 'flaky',
      ...declared('flaky'),
      retry: { attempts: 2, delayMs: 0, when: () => true },
      execute: async ({ ms }, { attempt }) => {
        await sleep(ms);
        if (attempt === 1 && !told('retry', 'flaky')) throw new Error('Not yet.');
      },
    }),
    helper.asTool(),
  ];
  const script = turns.map((calls) =>
    calls.map(({ name, ms, key }) => call(name, ms, { key, input: String(ms) })),
  );
  return simulate(agentOf([...script, ...Array(8).fill('Done.')], { tools }), {
    approve: () => sleep(430).then(() => true),
    graceMs: 60_000,
    backgroundOnAnswer: 'cancel',
    maxParallelCalls: mode === 'capped' && !told('limit', 'maxParallelCalls') ? 2 : undefined,
    taskRunner:
      mode === 'sequential' && !told('task-runner', 'taskRunner') ? sequential : undefined,
  });
}

test('following any advice gains at least the time that it claims', async () => {
  const kinds = new Set<string>();
  let claimed = 0;
  let gained = 0;
  await fc.assert(
    fc.asyncProperty(workloads, async (workload) => {
      const before = await run(workload);
      for (const advice of before.trace.advice().filter(({ savedMs }) => savedMs > 0)) {
        const gain = before.ms - (await run(workload, advice)).ms;
        expect(gain, advice.message).toBeGreaterThanOrEqual(advice.savedMs);
        kinds.add(advice.kind);
        claimed += advice.savedMs;
        gained += gain;
      }
    }),
    { seed: 8, numRuns: 120 },
  );
  expect(kinds.size).toBe(8);
  // Claiming next to nothing would be safe too, and useless.
  expect(claimed).toBeGreaterThan(gained * 0.6);
});

test('the critical path covers a run exactly once', async () => {
  await fc.assert(
    fc.asyncProperty(workloads, async (workload) => {
      const { trace, ms } = await run(workload);
      const { rows, shares } = dataOf(trace);
      let reached = 0;
      for (const [start, end] of rows.flatMap((row) => row.critical).sort((a, b) => a[0] - b[0])) {
        expect(start).toBe(reached);
        reached = end;
      }
      expect(reached).toBe(ms);
      // On a fake clock nothing takes time but the model, the tools and the waits.
      expect(Object.fromEntries(shares).other).toBe(0);
    }),
    { seed: 8, numRuns: 60 },
  );
});
