import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import { describe, expect, test } from 'vitest';
import { limit, scheduler } from 'volley';
import { inThread } from 'volley/node';
import { z } from 'zod';
import { flush, gate } from '../support/gate.ts';
import { frameworks } from './frameworks.ts';

const call = (text = '', path = 'f') => ['work', { path, text }];

/** An `onEvent` that opens a gate once `count` calls have begun to wait. */
function waiting(count = 1) {
  const ids = new Set();
  const { open, opened } = gate();
  const onEvent = ({ type, runId, id }) =>
    type === 'call-wait' && ids.add(runId + id).size === count && open();
  return { onEvent, opened };
}

describe.each(frameworks)('%s', (_name, play) => {
  test('a limit holds across conversations, with a budget for each user', async () => {
    const perUser = limit({ concurrency: 1, by: (_args, { context }) => context.user });
    const { onEvent, opened } = waiting(4);
    const running = [];
    const execute = async ({ text }) => (running.push(text), await release.opened, 'ok');
    const release = gate();
    const runs = ['ann', 'ann', 'bob'].map((user) =>
      play({
        tools: { work: { execute } },
        calls: [call(user), call(user)],
        context: { user },
        volley: { rules: { work: { limits: [perUser] } }, onEvent },
      }),
    );
    await opened;
    await flush();
    expect(running.toSorted((a, b) => a.localeCompare(b))).toEqual(['ann', 'bob']);
    release.open();
    expect(await Promise.all(runs)).toEqual(Array(3).fill({ c0: 'ok', c1: 'ok' }));
  });

  test('maxParallelCalls caps the calls of a response', async () => {
    let [now, most] = [0, 0];
    const execute = async () => ((most = Math.max(most, ++now)), await flush(), --now);
    const calls = Array(6).fill(call());
    await play({ tools: { work: { execute } }, calls, volley: { maxParallelCalls: 2 } });
    expect(most).toBe(2);
  });

  test('keys are shared with code outside the framework', async () => {
    const { onEvent, opened } = waiting();
    const seen = [];
    const outside = scheduler.run({ writes: 'f' }, () => opened.then(() => seen.push('outside')));
    await play({
      tools: { work: { execute: () => seen.push('tool') } },
      calls: [call()],
      volley: { rules: { work: { reads: 'f' } }, onEvent },
    });
    await outside;
    expect(seen).toEqual(['outside', 'tool']);
  });

  test('a timeout aborts the tool and is told to the model, and the next call runs', async () => {
    let reason;
    const execute = async ({ text }, signal) => {
      if (text !== 'hang') return 'ok';
      await once(signal, 'abort');
      throw (reason = signal.reason);
    };
    const timeoutMs = ({ text }) => (text === 'hang' ? 5 : undefined);
    const answers = await play({
      tools: { work: { execute } },
      calls: [call('hang'), call()],
      volley: { rules: { work: { writes: 'f', timeoutMs } } },
    });
    expect(answers).toEqual({ c0: expect.stringMatching(/^Timed out after 5 ms/), c1: 'ok' });
    expect(reason.name).toBe('TimeoutError');
  });

  test('a call that ignores its timeout keeps its keys, and the one behind is skipped', async () => {
    const release = gate();
    const answers = await play({
      tools: { work: { execute: () => release.opened } },
      calls: [call(), call()],
      volley: { rules: { work: { writes: 'stuck', timeoutMs: 5 } }, graceMs: 5 },
    });
    release.open();
    expect(answers.c1).toMatch(/^Not run: it waited for work \(c0\)/);
  });

  test("an abort reaches the tool with the caller's reason, and waiting calls never start", async () => {
    const controller = new AbortController();
    const reasons = [];
    const execute = async (_input, signal) => {
      controller.abort(new Error('Stop'));
      reasons.push(signal.reason);
      signal.throwIfAborted();
    };
    await play({
      tools: { work: { execute } },
      calls: [call(), call(), call()],
      signal: controller.signal,
      volley: { rules: { work: { writes: 'f' } } },
    }).catch(() => {});
    await scheduler.run({ writes: 'f' }, flush);
    expect(reasons).toEqual([controller.signal.reason]);
  });

  test('a thread runs the call, and a timeout stops its busy loop', async () => {
    const execute = inThread(new URL('work.ts', import.meta.url), 'where');
    const timeoutMs = ({ text }) => (text === 'spin' ? 50 : undefined);
    const answers = await play({
      tools: { work: { execute: () => 'main thread' } },
      calls: [call(), call('spin')],
      volley: { rules: { work: { execute, timeoutMs, writes: 'f' } } },
    });
    expect(answers).toEqual({ c0: 'worker', c1: expect.stringMatching(/^Timed out/) });
  });

  test('rules and tool get the validated arguments, and neither those nor the output need be JSON', async () => {
    const schema = z.object({ at: z.string().overwrite((text) => new Date(text)) });
    const output = new Map([['a', 1]]);
    const years = [];
    const answers = await play({
      tools: { work: { schema, execute: ({ at }) => (years.push(at.getUTCFullYear()), output) } },
      calls: [['work', { at: '2020-06-01' }]],
      volley: { rules: { work: { writes: ({ at }) => (years.push(at.getUTCFullYear()), 'f') } } },
    });
    expect(years).toEqual([2020, 2020]);
    expect(answers.c0).toEqual(output);
  });

  test('a key function that throws fails its own call only', async () => {
    const writes = ({ path }) => path || JSON.parse('');
    const answers = await play({
      tools: { work: { execute: () => 'ok' } },
      calls: [call('', ''), call()],
      volley: { rules: { work: { writes } } },
    });
    expect(answers).toEqual({ c0: expect.stringMatching(/^Not run: .*JSON/), c1: 'ok' });
  });

  test("the caller's async context reaches a call that waited", async () => {
    const storage = new AsyncLocalStorage();
    const scene = {
      tools: { work: { execute: () => flush().then(() => storage.getStore()) } },
      calls: [call(), call()],
      volley: { rules: { work: { writes: 'f' } } },
    };
    const answers = await Promise.all(['x', 'y'].map((name) => storage.run(name, play, scene)));
    expect(answers).toEqual([
      { c0: 'x', c1: 'x' },
      { c0: 'y', c1: 'y' },
    ]);
  });
});
