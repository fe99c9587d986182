import { expect, test } from 'vitest';
import { agentOf, call, simulate, timed } from './simulate.ts';

const tools = [timed('read', { readOnly: true, reads: [] }), timed('write', { writes: 'db' })];
const calls = [call('read', 700), call('write', 100), call('write', 200), call('read', 450)];

async function traceEvents(): Promise<any[]> {
  const { trace } = await simulate(agentOf([calls, calls, 'Done.'], { tools }));
  return JSON.parse(trace.chrome()).traceEvents;
}

test('the slices of a track nest, which Perfetto requires, and tracks are used again', async () => {
  const slices = (await traceEvents()).filter(({ ph }) => ph === 'X');
  const crossing = slices.filter((a) =>
    slices.some(
      (b) => a.tid === b.tid && a.ts < b.ts && b.ts < a.ts + a.dur && a.ts + a.dur < b.ts + b.dur,
    ),
  );
  expect(crossing).toEqual([]);
  expect(slices.filter(({ cat }) => cat === 'call')).toHaveLength(8);
  expect(new Set(slices.map(({ tid }) => tid)).size).toBeLessThanOrEqual(7);
});

test('a wait is a slice in microseconds, with an arrow from its cause', async () => {
  const events = await traceEvents();
  const wait = events.find(({ name }) => name === 'waits for key db, behind write (call_0_1)');
  expect(wait).toMatchObject({ ph: 'X', ts: 500_000, dur: 100_000 });
  const head = events.find(({ ph, tid, ts }) => ph === 'f' && tid === wait.tid && ts === 600_000);
  const tail = events.find(({ ph, id }) => ph === 's' && id === head.id);
  expect(tail.tid).toBe(events.find(({ args }) => args?.Call === 'call_0_1').tid);
});
