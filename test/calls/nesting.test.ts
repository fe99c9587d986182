import { describe, expect, test, vi } from 'vitest';
import {
  type AnyTool,
  limit,
  runCalls,
  Scheduler,
  scheduler,
  sequential,
  tool,
  type ToolRules,
  WaitError,
} from 'volley';
import { flush, gate } from '../support/gate.ts';
import { byKey, calls, stage, statuses } from '../support/stage.ts';

/** A tool that runs a batch of its own, once `ready` has resolved. */
const parent = (
  name: string,
  rules: ToolRules,
  tools: AnyTool[],
  specs: string[],
  ready?: Promise<void>,
) =>
  tool({
    name,
    ...rules,
    execute: async () => {
      await ready;
      return statuses(await runCalls(tools, calls(...specs)));
    },
  });

const write = tool({ name: 'write', writes: byKey, execute: () => flush() });
const read = tool({ name: 'read', readOnly: true, reads: byKey, execute: () => flush() });

describe('nested calls', () => {
  test("borrow their parent's keys, ahead of those who wait for it", async () => {
    const s = stage();
    const ready = gate();
    const inner = s.tool('write', { writes: byKey });
    const tools = [
      parent('p', { writes: 'd' }, [inner], ['write a d/1', 'write b d/1'], ready.opened),
      inner,
    ];
    const runs = [runCalls(tools, calls('p p')), runCalls(tools, calls('write other d/1'))];
    await flush();
    ready.open();
    await flush();
    expect(s.started).toEqual(['a']);
    await s.finish('a', 'b', 'other');
    await Promise.all(runs);
    expect(s.started).toEqual(['a', 'b', 'other']);
  });

  test.each([
    [{ writes: 'd' }, { a: 'ok', b: 'denied', c: 'ok', d: 'denied' }],
    [{ reads: 'd' }, { a: 'denied', b: 'denied', c: 'ok', d: 'denied' }],
    [{ readOnly: true }, { a: 'denied', b: 'denied', c: 'ok', d: 'ok' }],
    [{}, { a: 'ok', b: 'ok', c: 'ok', d: 'ok' }],
  ])('are bounded by a parent with %o', async (rules, expected) => {
    const specs = ['write a d/1', 'write b e', 'read c d/2', 'read d e'];
    const [result] = await runCalls([parent('p', rules, [write, read], specs)], calls('p p'));
    expect(result.output).toEqual(expected);
  });

  test.each([
    ['a limit of 1', () => ({ limits: [limit({ concurrency: 1 })] })],
    ['maxParallelCalls: 1', () => ({ maxParallelCalls: 1 })],
    ['the sequential runner', () => ({ taskRunner: sequential })],
  ])('finish under %s, one at a time', async (_title, options) => {
    let [now, most] = [0, 0];
    const leaf = tool({
      name: 'leaf',
      execute: async () => {
        most = Math.max(most, ++now);
        await flush();
        now--;
      },
    });
    const middle = parent('middle', {}, [leaf], ['leaf x', 'leaf y']);
    const top = parent('top', {}, [middle], ['middle m', 'middle n']);
    const results = await runCalls([top], calls('top a', 'top b'), options());
    expect(results.map(({ output }) => output)).toEqual(Array(2).fill({ m: 'ok', n: 'ok' }));
    expect(most).toBe(1);
  });

  test('finish when two parents hold the limits that each other’s children need', async () => {
    const [x, y] = [[limit({ concurrency: 1 })], [limit({ concurrency: 1 })]];
    const ready = flush();
    const tools = [
      parent(
        'a',
        { limits: x },
        [tool({ name: 'leaf', limits: y, execute: flush })],
        ['leaf l'],
        ready,
      ),
      parent(
        'b',
        { limits: y },
        [tool({ name: 'leaf', limits: x, execute: flush })],
        ['leaf l'],
        ready,
      ),
    ];
    const results = await runCalls(tools, calls('a a', 'b b'));
    expect(results.map(({ output }) => output)).toEqual([{ l: 'ok' }, { l: 'ok' }]);
  });

  test("keep their parent's keys held after it has returned", async () => {
    const s = stage();
    const inner = s.tool('write', { writes: byKey });
    const careless = tool({
      name: 'careless',
      writes: 'd',
      execute: async () => {
        void runCalls([inner], calls('write a d/1'));
        await flush();
      },
    });
    await runCalls([careless], calls('careless p'));
    const next = vi.fn();
    const locked = scheduler.run({ writes: 'd/2' }, next);
    await flush();
    expect(next).not.toHaveBeenCalled();
    await s.finish('a');
    await locked;
  });

  test('stop at `maxDepth`', async () => {
    let depth = 0;
    const again: AnyTool = tool({
      name: 'again',
      execute: async () => (depth++, (await runCalls([again], calls('again a')))[0]),
    });
    const [result] = await runCalls([again], calls('again a'), { maxDepth: 2 });
    expect(depth).toBe(3);
    expect(JSON.stringify(result.output)).toContain('may nest 2 deep');
  });
});

describe('scheduler.run', () => {
  test('is a mutex, shared with tools', async () => {
    let count = 0;
    const add = async () => {
      const seen = count;
      await flush();
      count = seen + 1;
    };
    const tools = [tool({ name: 'add', writes: 'count', execute: add })];
    await Promise.all([
      ...Array.from({ length: 10 }, () => scheduler.run({ writes: 'count' }, add)),
      ...Array.from({ length: 10 }, () => runCalls(tools, calls('add a'))),
    ]);
    expect(count).toBe(20);
  });

  test('frees its keys on a throw, and its place on an abort', async () => {
    const held = gate();
    const controller = new AbortController();
    const fn = vi.fn(() => 'ran');
    const first = scheduler.run({ writes: 'k' }, () => held.opened);
    const second = scheduler.run({ writes: 'k', signal: controller.signal }, fn);
    const third = scheduler.run({ writes: 'k' }, fn);
    controller.abort(new Error('gave up'));
    await expect(second).rejects.toThrow('gave up');
    held.fail(new Error('broke'));
    await expect(first).rejects.toThrow('broke');
    expect(await third).toBe('ran');
    expect(fn).toHaveBeenCalledOnce();
  });

  test('nested work overtakes a waiter that waits for its ancestor', async () => {
    const ready = gate();
    const order: string[] = [];
    const outer = scheduler.run({ writes: 'a' }, async () => {
      await ready.opened;
      await scheduler.run({ writes: 'b' }, () => order.push('nested'));
    });
    const waiter = scheduler.run({ writes: ['a', 'b'] }, () => order.push('waiter'));
    ready.open();
    await Promise.all([outer, waiter]);
    expect(order).toEqual(['nested', 'waiter']);
  });

  test('a real cycle fails one side, and is named', async () => {
    const cross = (first: string, second: string) =>
      scheduler.run({ writes: first, name: `outer ${first}` }, async () => {
        await flush();
        return scheduler.run({ writes: second, name: `inner ${second}` }, () => 'through');
      });
    const outcomes = await Promise.allSettled([cross('a', 'b'), cross('b', 'a')]);
    const errors = outcomes.flatMap((outcome) =>
      outcome.status === 'rejected' ? [outcome.reason] : [],
    );
    expect(errors).toEqual([expect.any(WaitError)]);
    expect(errors[0].message).toMatch(/inner . wanting . → outer . holding ./);
  });

  test('separate schedulers share nothing', async () => {
    const held = gate();
    const first = scheduler.run({ writes: 'k' }, () => held.opened);
    await new Scheduler().run({ writes: 'k' }, held.open);
    await expect(first).resolves.toBeUndefined();
  });
});
