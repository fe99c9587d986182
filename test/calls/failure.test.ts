import { AsyncLocalStorage } from 'node:async_hooks';
import { getEventListeners } from 'node:events';
import { describe, expect, test, vi } from 'vitest';
import { limit, runCalls, scheduler, tool } from 'volley';
import { z } from 'zod';
import { flush } from '../support/gate.ts';
import { advance, byKey, calls, stage, statuses, useFakeClock } from '../support/stage.ts';

useFakeClock();

describe('one bad call costs its siblings nothing', () => {
  const cycle: Record<string, unknown> = {};
  cycle.self = cycle;
  const outputs: Record<string, unknown> = {
    infinity: { n: [Infinity] },
    cycle,
    map: new Map(),
    big: 1n,
    response: new Response('text'),
    stream: (async function* () {})(),
  };
  const tools = [
    tool({ name: 'ok', execute: () => 'fine' }),
    tool({ name: 'add', input: z.object({ a: z.number() }), execute: ({ a }) => a }),
    tool({ name: 'json', input: { type: 'object', required: ['a'] }, execute: () => 1 }),
    tool({ name: 'give', execute: ({ key }) => outputs[key as string] }),
    tool({ name: 'late', readOnly: (async () => false) as never, execute: () => 1 }),
    tool({ name: 'keyless', writes: ({ path }) => path as string, execute: () => 1 }),
    tool({
      name: 'throw',
      execute: ({ key }) => {
        throw key === 'abort' ? new DOMException('mine', 'AbortError') : key;
      },
    }),
  ];

  test.each([
    ['throw', { key: 'text' }, 'error', 'text'],
    ['throw', { key: 'abort' }, 'error', 'mine'],
    ['throw', {}, 'error', 'undefined'],
    ['nope', {}, 'invalid', 'The tools are: ok, add'],
    ['constructor', {}, 'invalid', 'There is no tool named "constructor"'],
    ['add', '{"a": 12', 'invalid', 'not valid JSON'],
    ['add', { a: 'one' }, 'invalid', 'a: Invalid input'],
    ['json', '', 'invalid', 'required property "a"'],
    ['ok', '[1]', 'invalid', 'Expected "object"'],
    ['ok', `{"a":${'['.repeat(200)}${']'.repeat(200)}}`, 'invalid', 'nested over 100 levels'],
    ['ok', ' '.repeat(9 * 2 ** 20), 'invalid', 'the limit is 8388608'],
    ['keyless', {}, 'invalid', '`writes` must be a key'],
    ['give', { key: 'infinity' }, 'error', 'output.n[0] is Infinity'],
    ['give', { key: 'cycle' }, 'error', 'output.self is a circular reference'],
    ['give', { key: 'map' }, 'error', 'output is a Map'],
    ['give', { key: 'response' }, 'error', 'output is a Response'],
    ['give', { key: 'stream' }, 'error', 'AsyncGenerator'],
    ['late', {}, 'invalid', '`readOnly` cannot be async'],
    ['keyless', { path: 'a/'.repeat(1001) }, 'invalid', 'may have 1000 parts'],
    ['give', { key: 'big' }, 'error', 'output is a bigint'],
  ])('%s, case %#', async (name, args, status, words) => {
    const batch = [...calls('ok a'), { id: 'b', name, arguments: args }, ...calls('ok c')];
    const results = await runCalls(tools, batch);
    expect(statuses(results)).toEqual({ a: 'ok', b: status, c: 'ok' });
    expect(results[1].error).toContain(words);
    expect(results.forModel[1]).toMatchObject({ id: 'b', isError: true });
  });
});

describe('abort', () => {
  test('keeps finished work, and returns within the grace time', async () => {
    const s = stage();
    const controller = new AbortController();
    const running = runCalls(
      [s.tool('write', { writes: byKey })],
      calls('write fast x', 'write late y', 'write hung z', 'write behind z'),
      { signal: controller.signal, graceMs: 100 },
    );
    await s.finish('fast');
    controller.abort();
    await advance(99);
    await s.finish('late');
    await advance(1);
    const results = await running;
    expect(statuses(results)).toEqual({
      fast: 'ok',
      late: 'ok',
      hung: 'interrupted',
      behind: 'skipped: aborted',
    });
    expect(results[2].error).toContain('may or may not');
    expect(s.signals.get('hung')?.aborted).toBe(true);

    const after = vi.fn();
    void results.settled.then(after);
    const locked = scheduler.run({ writes: 'z' }, after);
    await flush();
    expect(after).not.toHaveBeenCalled();
    await s.finish('hung');
    await locked;
    expect(after).toHaveBeenCalledTimes(2);
  });

  test('before the start, runs nothing', async () => {
    const s = stage();
    const results = await runCalls([s.tool('t')], calls('t a'), { signal: AbortSignal.abort() });
    expect(statuses(results)).toEqual({ a: 'skipped: aborted' });
    expect(s.started).toEqual([]);
  });

  test('from a `call-start` listener still reaches that call', async () => {
    const s = stage();
    const controller = new AbortController();
    const running = runCalls([s.tool('t', { timeoutMs: 60_000 })], calls('t a'), {
      signal: controller.signal,
      onEvent: ({ type }) => type === 'call-start' && controller.abort(),
    });
    await advance(2000);
    expect(statuses(await running)).toEqual({ a: 'interrupted' });
    expect(s.signals.get('a')?.aborted).toBe(true);
  });

  test('leaves no listener or timer, however wide the batch', async () => {
    const { signal } = new AbortController();
    const limits = [limit({ concurrency: 3, maxWaitMs: 9000 })];
    const wide = tool({
      name: 't',
      limits,
      timeoutMs: 5000,
      execute: (_args, call) => call.signal.aborted,
    });
    const batch = calls(...Array.from({ length: 500 }, (_, i) => `t c${i}`));
    await Promise.all(Array.from({ length: 20 }, () => runCalls([wide], batch, { signal })));
    expect(getEventListeners(signal, 'abort')).toEqual([]);
    expect(vi.getTimerCount()).toBe(0);
  });
});

describe('timeouts', () => {
  test('count running time only', async () => {
    const s = stage();
    const running = runCalls([s.tool('t', { writes: 'k', timeoutMs: 100 })], calls('t a', 't b'));
    await advance(90);
    await s.finish('a');
    await advance(90);
    await s.finish('b');
    expect(statuses(await running)).toEqual({ a: 'ok', b: 'ok' });
  });

  test('a chain behind a call that ignores its signal costs one grace time', async () => {
    const s = stage();
    const tools = [s.tool('t', { writes: 'stuck', timeoutMs: 100 })];
    const running = runCalls(tools, calls('t a', 't b', 't c'), { graceMs: 50 });
    await advance(155);
    const results = await running;
    expect(statuses(results)).toEqual({
      a: 'timeout',
      b: 'skipped: blocked',
      c: 'skipped: blocked',
    });
    expect(results[2].error).toContain('t (a)');

    const other = runCalls(tools, calls('t d'), { graceMs: 50 });
    await advance(50);
    expect(statuses(await other)).toEqual({ d: 'skipped: blocked' });
    expect(s.started).toEqual(['a']);
    await s.finish('a');
  });
});

describe('retries', () => {
  const retry = { attempts: 3, delayMs: 100 };

  test.each([
    [{ idempotent: true, retry }, 3],
    [{ readOnly: true, retry }, 3],
    [{ retry }, 1],
    [{ retry: { ...retry, when: (_error: unknown, attempt: number) => attempt < 2 } }, 2],
    [{ retry: { ...retry, when: async () => false } }, 1],
  ])('%o makes %i attempts', async (rules, attempts) => {
    const execute = vi.fn(() => Promise.reject(new Error('down')));
    const running = runCalls([tool({ name: 't', ...rules, execute })], calls('t a'));
    await advance(300);
    expect((await running)[0]).toMatchObject({ status: 'error', error: 'down', attempts });
    expect(execute).toHaveBeenCalledTimes(attempts);
  });

  test('back off with jitter, and keep their keys meanwhile', async () => {
    const s = stage();
    const delays: number[] = [];
    const running = runCalls(
      [s.tool('t', { idempotent: true, writes: 'k', retry })],
      calls('t a', 't b'),
      {
        onEvent: (event) => event.type === 'call-retry' && delays.push(event.delayMs),
      },
    );
    for (const wait of [100, 200]) {
      await flush();
      await s.fail('a');
      await advance(wait);
      expect(delays.at(-1)).toBeGreaterThanOrEqual(wait / 2);
    }
    await s.finish('a', 'b');
    expect(s.started).toEqual(['a', 'a', 'a', 'b']);
    expect(statuses(await running)).toEqual({ a: 'ok', b: 'ok' });
  });

  test('never overlap an attempt that timed out', async () => {
    const s = stage();
    const running = runCalls(
      [s.tool('t', { idempotent: true, timeoutMs: 10, retry })],
      calls('t a'),
    );
    await advance(10_000);
    expect((await running)[0]).toMatchObject({ status: 'timeout', attempts: 1 });
    expect(s.started).toEqual(['a']);
  });
});

test("the caller's async context follows each call through every queue", async () => {
  const storage = new AsyncLocalStorage<string>();
  const limits = [limit({ concurrency: 1 })];
  const who = tool({
    name: 'who',
    writes: byKey,
    limits,
    execute: () => flush().then(() => storage.getStore()),
  });
  const runs = ['ann', 'bob'].map((user) =>
    storage.run(user, () => runCalls([who], calls('who a k', 'who b k', `who c ${user}`))),
  );
  const outputs = (await Promise.all(runs)).map((results) => results.map(({ output }) => output));
  expect(outputs).toEqual([Array(3).fill('ann'), Array(3).fill('bob')]);
});
