import { describe, expect, test } from 'vitest';
import { key, runCalls, tool } from 'volley';
import { flush } from '../support/gate.ts';
import { byKey, calls, stage, statuses } from '../support/stage.ts';

function scene() {
  const s = stage();
  const tools = [
    s.tool('plain'),
    s.tool('write', { writes: byKey }),
    s.tool('read', { readOnly: true, reads: byKey }),
    s.tool('search', { readOnly: true }),
    s.tool('weather', { readOnly: true, reads: [] }),
    s.tool('shell', { exclusive: true }),
    s.tool('edit', { writes: byKey, readOnly: (_args, { id }) => id.startsWith('dry') }),
  ];
  return { ...s, tools };
}

describe('within a batch', () => {
  // Each row lists the calls that start together, wave after wave.
  test.each([
    ['undeclared tools overlap', ['plain a', 'plain b', 'write c f'], ['a b c']],
    ['writes to one key take turns', ['write a f', 'write b f', 'write c g'], ['a c', 'b']],
    [
      'reads overlap, between writes',
      ['write a f', 'read b f', 'read c f', 'write d f'],
      ['a', 'b c', 'd'],
    ],
    [
      'a key covers those below it',
      ['write a d/1', 'write b d/2', 'read c d', 'write e d/3'],
      ['a b', 'c', 'e'],
    ],
    ['a shared prefix is no overlap', ['write a db/user', 'write b db/users'], ['a b']],
    ['stray slashes change nothing', ['write a /d//f/', 'write b d/f'], ['a', 'b']],
    [
      'an exclusive call runs alone',
      ['plain a', 'shell b', 'shell c', 'weather d'],
      ['a', 'b', 'c', 'd'],
    ],
    [
      'an undeclared read sees every write',
      ['write a f', 'search b', 'write c g'],
      ['a', 'b', 'c'],
    ],
    ['`reads: []` opts out', ['write a f', 'weather b', 'write c g'], ['a b c']],
    ['a dry run only reads', ['edit dry1 f', 'edit dry2 f', 'edit real f'], ['dry1 dry2', 'real']],
  ])('%s', async (_title, specs, waves) => {
    const { tools, started, finish } = scene();
    const running = runCalls(tools, calls(...specs));
    await flush();
    for (const wave of waves) {
      expect(started.splice(0).sort().join(' ')).toBe(wave);
      await finish(...wave.split(' '));
    }
    expect((await running).map(({ id }) => id)).toEqual(calls(...specs).map(({ id }) => id));
  });

  test('a call waits for its own conflicts, and for nothing else', async () => {
    const { tools, started, finish } = scene();
    const running = runCalls(tools, calls('write a f', 'write b g', 'write c f', 'write d g'));
    await finish('b');
    expect(started).toEqual(['a', 'b', 'd']);
    await finish('a', 'c', 'd');
    expect((await running)[3].waitedFor).toMatchObject({
      kind: 'key',
      key: 'g',
      call: { id: 'b' },
    });
  });

  test('keys are computed after earlier exclusive calls end', async () => {
    let cwd = 'old';
    const seen: string[] = [];
    const tools = [
      tool({ name: 'cd', exclusive: true, execute: () => flush().then(() => (cwd = 'new')) }),
      tool({ name: 'write', writes: () => (seen.push(cwd), cwd), execute: () => {} }),
    ];
    await runCalls(tools, calls('cd a', 'write b'));
    expect(seen).toEqual(['new']);
  });

  test('slow validation does not let a later call overtake', async () => {
    const context = { list: [] as string[] };
    const add = tool<{ key: string }, void, typeof context>({
      name: 'add',
      writes: 'list',
      execute: ({ key }, call) => void call.context.list.push(key),
    });
    const beforeCall = async ({ id }: { id: string }) => (id === 'a' ? flush() : undefined);
    await runCalls([add], calls('add a a', 'add b b'), { context, beforeCall });
    expect(context.list).toEqual(['a', 'b']);
  });

  test('5,000 writes and 5,000 reads of their parent keep their order', async () => {
    let written = 0;
    const tools = [
      tool({ name: 'write', writes: byKey, execute: async () => ++written }),
      tool({ name: 'read', readOnly: true, reads: 'd', execute: () => written }),
    ];
    const specs = Array.from({ length: 10_000 }, (_, i) =>
      i < 5000 ? `write w${i} d/${i}` : `read r${i}`,
    );
    const results = await runCalls(tools, calls(...specs));
    expect(new Set(results.slice(5000).map(({ output }) => output))).toEqual(new Set([5000]));
  });
});

describe('across runs', () => {
  test('keys hold, and a writer is not starved by later readers', async () => {
    const { tools, started, finish } = scene();
    const runs = ['read a f', 'write b f', 'read c f'].map((spec) => runCalls(tools, calls(spec)));
    await flush();
    expect(started).toEqual(['a']);
    await finish('a');
    expect(started).toEqual(['a', 'b']);
    await finish('b', 'c');
    await Promise.all(runs);
  });

  test('`exclusive` and undeclared reads concern their own run alone', async () => {
    const { tools, started, finish } = scene();
    const runs = ['shell a', 'write b f', 'search c'].map((spec) => runCalls(tools, calls(spec)));
    await flush();
    expect(started).toEqual(['a', 'b', 'c']);
    await finish('a', 'b', 'c');
    await Promise.all(runs);
  });

  test('a call that is not ready blocks no other run', async () => {
    const { tools, started, finish } = scene();
    const first = runCalls(tools, calls('shell a', 'write b f'));
    await flush();
    const second = runCalls(tools, calls('write c f'));
    await flush();
    expect(started).toEqual(['a', 'c']);
    await finish('a', 'b', 'c');
    await Promise.all([first, second]);
  });
});

describe('dependants', () => {
  test.each([
    ['continue', { a: 'error', b: 'ok', c: 'ok' }],
    ['skip-conflicting', { a: 'error', b: 'skipped: dependency_failed', c: 'ok' }],
  ] as const)('onFailure: %s', async (onFailure, expected) => {
    const { tools, finish, fail } = scene();
    const running = runCalls(tools, calls('write a f', 'write b f', 'write c g'), { onFailure });
    await flush();
    await fail('a');
    await finish('b', 'c');
    expect(statuses(await running)).toEqual(expected);
  });

  test('a skip carries on to those that conflict with the skipped call', async () => {
    const { tools, started } = scene();
    const results = await runCalls(tools, calls('write a d/1', 'write b d', 'write c d/2'), {
      onFailure: 'skip-conflicting',
      beforeCall: ({ id }) =>
        id === 'b' ? { deny: 'no' } : id === 'a' ? { arguments: '{' } : undefined,
    });
    expect(Object.values(statuses(results))).toEqual([
      'invalid',
      'denied',
      'skipped: dependency_failed',
    ]);
    expect(started).toEqual([]);
  });

  test('`dedupe` joins an executing twin, and never one from before a write', async () => {
    const s = stage();
    const tools = [
      s.tool('get', { readOnly: true, reads: byKey, dedupe: true }),
      s.tool('set', { writes: byKey }),
    ];
    const running = runCalls(tools, calls('get a f', 'get b f', 'get c g', 'set d f', 'get e f'));
    await flush();
    await s.finish('a', 'c', 'd', 'e');
    expect(s.started).toEqual(['a', 'c', 'd', 'e']);
    expect((await running).map(({ output }) => output)).toEqual(
      ['a', 'a', 'c', 'd', 'e'].map((id) => `${id} done`),
    );
  });
});

test('key() escapes its parts', () => {
  const keys = [key('a/b'), key('a', 'b'), key('a%2Fb'), key('a', ''), key('a')];
  expect(new Set(keys).size).toBe(5);
  expect(() => key('orders', undefined as never)).toThrow('Part 2 of a key');
});
