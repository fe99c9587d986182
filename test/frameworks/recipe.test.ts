import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { createJiti } from 'jiti';
import OpenAI from 'openai';
import { expect, onTestFinished, test } from 'vitest';
import { loopbackServer } from 'volley/testing';

/** Runs the loop as the manual prints it. */
async function chatWith(script) {
  const page = readFileSync(new URL('../../docs/frameworks.md', import.meta.url), 'utf8');
  const [, source] = /## A hand-written loop.*?```ts(.*?)```/s.exec(page);
  const filename = fileURLToPath(new URL('recipe.ts', import.meta.url));
  const jiti = createJiti(import.meta.url, { fsCache: false, moduleCache: false });
  const { chat } = await jiti.evalModule(source, { filename, async: true });
  const server = await loopbackServer({ script });
  onTestFinished(server.close);
  const client = new OpenAI({ apiKey: 'none', baseURL: server.url });
  return { ask: () => chat(client, 'Go'), requests: server.requests };
}

const deposit = (account, amount) => ({ name: 'deposit', arguments: { account, amount } });

const outputsOf = ({ body }) =>
  body.input
    .filter(({ type }) => type === 'function_call_output')
    .map(({ output }) => JSON.parse(output));

test('20 of 20 deposits count, and every call is answered in order', async () => {
  const calls = [...Array(20).fill(deposit('ann', 1)), deposit('ann', -1), deposit('bob', 5)];
  const { ask, requests } = await chatWith([calls, 'Done']);
  expect(await ask()).toBe('Done');
  expect(outputsOf(requests[1])).toEqual([
    ...Array.from({ length: 20 }, (_, index) => ({ result: index + 1 })),
    { error: expect.stringContaining('amount') },
    { result: 5 },
  ]);
});

test('a cut response runs nothing', async () => {
  const cut = { calls: [deposit('ann', 100), deposit('ann', 100)], cut: true };
  const { ask, requests } = await chatWith([cut, [deposit('ann', 1)], 'Done']);
  await expect(ask()).rejects.toThrow('The response is incomplete.');
  await ask();
  expect(outputsOf(requests[2])).toEqual([{ result: 1 }]);
});
