import { homedir } from 'node:os';
import { describe, expect, it } from 'vitest';
import { type AnyTool, type CallOptions, limit, runCalls, Scheduler } from 'volley';
import type { McpRules } from 'volley/mcp';
import { fileKey } from 'volley/node';
import { Rulebook } from '../../src/mcp/rules/rulebook.ts';
import { flush, gate } from '../support/gate.ts';
import { callsOf } from './support/servers.ts';

type Calls = Parameters<typeof callsOf>;

/** Which calls run together, wave by wave. `read` is annotated read-only; `own` is a local tool. */
async function waves(rules: McpRules, calls: Calls, own?: Partial<AnyTool>, options?: CallOptions) {
  const rulebook = new Rulebook('s', rules);
  let wave: number[] = [];
  let held = gate();
  const execute = (_: unknown, { id }: { id: string }) => {
    wave.push(Number(id.slice(1)));
    return held.opened;
  };
  const tools = ['read', 'write', 'move'].map((name) => ({
    name,
    ...rulebook.apply(name, { readOnlyHint: name === 'read' }, execute),
  }));
  const running = runCalls([...tools, { name: 'own', execute, ...own }], callsOf(...calls), {
    scheduler: new Scheduler(),
    ...options,
  });
  const seen: number[][] = [];
  for (await flush(); wave.length > 0; await flush()) {
    seen.push(wave.sort((a, b) => a - b));
    const { open } = held;
    [wave, held] = [[], gate()];
    open();
  }
  await running;
  return seen.map((ids) => ids.join('')).join(' ');
}

const on = (name: string, path: unknown): Calls[number] => [name, { path }];
const byPath = { key: 'file:{path}' };

describe('order', () => {
  it.each<[string, McpRules, Calls, string]>([
    [
      'reads overlap, writes keep order',
      {},
      [['read'], ['read'], ['write'], ['move'], ['read']],
      '01 2 3 4',
    ],
    [
      'no writes: overlap',
      { tools: { write: { writes: [] } } },
      [['write'], ['write'], ['write']],
      '012',
    ],
    [
      'a rule outranks a hint',
      { tools: { read: { readOnly: false } } },
      [['read'], ['read']],
      '0 1',
    ],
    ['so does `writes`', { tools: { read: { writes: 'log' } } }, [['read'], ['read']], '0 1'],
    [
      '`reads` alone leaves a writer one',
      { tools: { write: { reads: 'x' } } },
      [['write'], ['write']],
      '0 1',
    ],
    [
      'files',
      byPath,
      [on('write', '/v/a'), on('write', '/v/b'), on('read', '/v/a'), on('read', '/v/a')],
      '01 23',
    ],
    [
      'a folder covers its files',
      byPath,
      [on('write', '/v/a'), on('read', '/v'), on('read', '/w')],
      '02 1',
    ],
    ['a missing argument', byPath, [on('write', '/v/a'), ['move'], on('write', '/v/b')], '0 1 2'],
    ['a relative path with no root', byPath, [on('write', '/v/a'), on('write', 'b')], '0 1'],
    [
      'a root',
      { ...byPath, root: '/v' },
      [on('write', '/v/a'), on('write', 'b'), on('write', 'x/../a')],
      '01 2',
    ],
    [
      'the home folder',
      byPath,
      [on('write', '~/a'), on('write', `${homedir()}/a`), on('write', '~/b')],
      '02 1',
    ],
    [
      'a file URL',
      byPath,
      [on('write', 'file:///v/a'), on('write', '/v/a'), on('write', '/v/b')],
      '02 1',
    ],
    ['a list', byPath, [on('write', ['/a', '/b']), on('write', '/b'), on('write', '/c')], '02 1'],
    ['an empty list', byPath, [on('write', []), on('write', '/b')], '0 1'],
    [
      'values are escaped',
      { key: 'k/{path}' },
      [on('write', 'a'), on('write', 'a/b'), on('write', '')],
      '012',
    ],
    ['a number is its text', { key: 'k/{path}' }, [on('write', 7), on('write', '7')], '0 1'],
    [
      'nested arguments',
      { key: '{path.id}' },
      [on('write', [{ id: 1 }]), on('write', { id: 2 }), on('write', { id: 1 })],
      '01 2',
    ],
    [
      'a function',
      { key: ({ path }) => `k/${path as string}` },
      [on('write', 'a'), on('write', 'a/b'), on('write', 'c')],
      '02 1',
    ],
    [
      'a tool with no key meets those with one',
      { tools: { write: byPath } },
      [on('write', '/a'), on('read', '/b')],
      '0 1',
    ],
    [
      'a dry run',
      { tools: { write: { ...byPath, readOnly: () => true } } },
      [on('write', '/a'), on('write', '/a')],
      '01',
    ],
    [
      'a limit on the server',
      { key: [], limits: [{ concurrency: 2 }] },
      [['read'], ['write'], ['move']],
      '01 2',
    ],
    [
      'a limit by argument',
      { limits: [{ concurrency: 1, by: '{path}' }] },
      [on('read', 'a'), on('read', 'a'), on('read', 'b')],
      '02 1',
    ],
  ])('%s', async (_, rules, calls, expected) => {
    expect(await waves(rules, calls)).toBe(expected);
  });

  it("shares keys and limits with the user's own tools", async () => {
    const calls: Calls = [['own'], on('write', '/v/a'), on('write', '/v/b')];
    expect(await waves(byPath, calls, { writes: fileKey('/v/a') })).toBe('02 1');
    expect(await waves({ key: 'db/{id}' }, [['own'], ['write']], { writes: 'db/7' })).toBe('0 1');
    const limits = [limit({ concurrency: 1 })];
    expect(await waves({ limits }, [['own'], ['read']], { limits })).toBe('0 1');
  });

  it('sends a gated call only once it is approved', async () => {
    const rules = { needsApproval: true, tools: { read: { needsApproval: false } } };
    const approve = ({ name }: { name: string }) => name === 'move';
    expect(await waves(rules, [['write'], ['move'], ['read']], {}, { approve })).toBe('1 2');
  });
});

it('believes that a call is safe to repeat only of a trusted server', () => {
  const declared = (trusted: boolean) =>
    new Rulebook('s', { trusted }).apply('put', { idempotentHint: true }, async () => {});
  expect([declared(false).idempotent, declared(true).idempotent]).toEqual([false, true]);
});

it.each([
  [{ needApproval: true }, '`rules` has no option "needApproval"'],
  [{ trusted: 'false' }, "`rules.trusted` must be true or false, got 'false'"],
  [{ key: 'file:{path' }, '`rules.key` must be a template'],
  [{ key: '' }, '`rules.key` must be a template'],
  [{ timeoutMs: '30s' }, '`rules.timeoutMs` must be from 1'],
  [{ limits: { concurrency: 1 } }, '`rules.limits` must be a list'],
  [{ limits: [{ rate: { calls: 1 } }] }, '`rules.limits[0].rate` needs `perMs`'],
  [{ tools: ['a'] }, '`rules.tools` must be an object'],
  [{ tools: { a: { key: 'x', writes: 'y' } } }, 'cannot have both `key` and `writes`'],
  [{ tools: { a: { readOnly: true, writes: 'y' } } }, '`rules.tools.a` is `readOnly`'],
])('refuses the rules %j', (rules, message) => {
  expect(() => new Rulebook('s', rules)).toThrow(message);
});
