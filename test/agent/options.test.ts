import { expect, test } from 'vitest';
import { Agent, limit, runCalls, scheduler, tool } from 'volley';
import { connectMcp } from 'volley/mcp';
import { scriptedModel } from 'volley/testing';
import { z } from 'zod';

const execute = () => 1;
const model = scriptedModel(['Hi.']);
const agent = new Agent({ name: 'a', model });

// Tool and agent files run with no type check, so these reach Volley as they were typed.
test.each<[string, (stray: object) => unknown]>([
  ['write', (stray) => tool({ name: 't', execute, ...stray })],
  ['needsAproval', (stray) => runCalls([{ name: 't', execute, ...stray }], [])],
  ['wen', (stray) => tool({ name: 't', execute, retry: { attempts: 2, ...stray } })],
  ['attemps', (stray) => new Agent({ name: 'a', model, modelRetry: stray })],
  ['conectTimeoutMs', (stray) => connectMcp({}, stray)],
  ['rule', (stray) => connectMcp({ s: { command: 'never-started', ...stray } })],
  ['concurency', (stray) => limit(stray)],
  ['key', (stray) => scheduler.run(stray, execute)],
  ['beforecall', (stray) => runCalls([], [], stray)],
  ['system', (stray) => new Agent({ name: 'a', model, ...stray })],
  ['abortSignal', (stray) => agent.run('Go.', stray)],
  ['decision', (stray) => agent.resume({ version: 1, entries: [] }, stray)],
])('the misspelt option %s is refused by name', async (name, use) => {
  await expect(async () => use({ [name]: 1 })).rejects.toThrow(`cannot have "${name}"`);
});

test.each<[object, string]>([
  [{ idempotent: () => false }, '`idempotent` must be true or false'],
  [{ input: { city: z.string() } }, 'Wrap its fields'],
])('a definition that would lose a guard is refused: %o', (rules, message) => {
  expect(() => tool({ name: 't', execute, ...rules })).toThrow(message);
});

test.each(['reads', 'writes', 'readOnly', 'exclusive', 'timeoutMs'])(
  'an async `%s` that rejects fails its call, and not the process',
  async (name) => {
    const wrong = tool({ name: 't', execute, [name]: () => Promise.reject(new Error('No.')) });
    const [{ status, error }] = await runCalls([wrong], [{ id: 'c', name: 't' }]);
    expect([status, error]).toEqual(['invalid', `Not run: \`${name}\` cannot be async.`]);
  },
);

test("a call in another library's shape does not run without its arguments", async () => {
  const block = { id: 'c', name: 't', input: { only: 7 } };
  await expect(runCalls([tool({ name: 't', execute })], [block])).rejects.toThrow('`arguments`');
});

test.each<[unknown, object, string]>([
  [new Set([1]), {}, 'needs a list'],
  [[1], { concurency: 1 }, 'cannot have "concurency"'],
])('`call.map` refuses %o with %o', async (items, options, message) => {
  const t = tool({ name: 't', execute: (_, call) => call.map(items as [], execute, options) });
  expect((await runCalls([t], [{ id: 'c', name: 't' }]))[0]!.error).toContain(message);
});

test('a tool may spread, proxy or extend its `call`', async () => {
  const wrapping = tool({
    name: 'wrap',
    execute: (_, call) =>
      [{ ...call }, new Proxy(call, {}), Object.create(call)].map(
        ({ id, signal }) => id === 'c' && signal === call.signal,
      ),
  });
  const [{ output }] = await runCalls([wrapping], [{ id: 'c', name: 'wrap', arguments: {} }]);
  expect(output).toEqual([true, true, true]);
});
