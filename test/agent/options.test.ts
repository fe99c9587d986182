import { expect, test } from 'vitest';
import { Agent, limit, runCalls, scheduler, tool } from 'volley';
import { scriptedModel } from 'volley/testing';

const execute = () => 1;
const model = scriptedModel(['Hi.']);
const agent = new Agent({ name: 'a', model });

// Tool and agent files run with no type check, so these reach Volley as they were typed.
test.each<[string, (stray: object) => unknown]>([
  ['write', (stray) => tool({ name: 't', execute, ...stray })],
  ['concurency', (stray) => limit(stray)],
  ['key', (stray) => scheduler.run(stray, execute)],
  ['beforecall', (stray) => runCalls([], [], stray)],
  ['system', (stray) => new Agent({ name: 'a', model, ...stray })],
  ['abortSignal', (stray) => agent.run('Go.', stray)],
  ['decision', (stray) => agent.resume({ version: 1, entries: [] }, stray)],
])('the misspelt option %s is refused by name', async (name, use) => {
  await expect(async () => use({ [name]: 1 })).rejects.toThrow(`cannot have "${name}"`);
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
