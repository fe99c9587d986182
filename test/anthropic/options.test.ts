import { Anthropic } from '@anthropic-ai/sdk';
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { Agent } from 'volley';
import { anthropic } from 'volley/anthropic';
import { loopbackServer } from 'volley/testing';
import { z } from 'zod';
import { failureOf, toolkit } from '../contract/tools.ts';

beforeEach(() => {
  for (const name of ['API_KEY', 'AUTH_TOKEN', 'BASE_URL']) vi.stubEnv(`ANTHROPIC_${name}`, '');
});
afterEach(() => {
  vi.unstubAllEnvs();
  vi.unstubAllGlobals();
});

async function serve(answer = 'done') {
  const server = await loopbackServer({ script: () => answer });
  onTestFinished(server.close);
  return server;
}

const run = (model: ReturnType<typeof anthropic>) => new Agent({ name: 'a', model }).run('go');

test.each(['API_KEY', 'AUTH_TOKEN'])('reads ANTHROPIC_%s and the base URL', async (name) => {
  const { url, requests } = await serve();
  vi.stubEnv(`ANTHROPIC_${name}`, ' from-the-environment\r\n');
  vi.stubEnv('ANTHROPIC_BASE_URL', url);

  await run(anthropic('m', { headers: { 'anthropic-beta': 'new' } }));

  expect(requests[0]!.headers).toMatchObject({
    authorization: 'Bearer from-the-environment',
    'anthropic-beta': 'new',
  });
});

test.each(['', '/', '/v1', '/v1/'])('takes a base URL that ends in "%s"', async (ending) => {
  const { url } = await serve();
  const spy = vi.fn(fetch);
  vi.stubGlobal('fetch', spy);

  await run(anthropic('m', { baseURL: url + ending }));

  expect(spy.mock.calls[0]![0]).toBe(`${url}/v1/messages`);
});

test('names the variable when there is no key, and sends nothing', async () => {
  const blocked = vi.fn(() => Promise.reject(new Error('No request may leave.')));
  vi.stubGlobal('fetch', blocked);

  expect((await failureOf(run(anthropic('m')))).message).toMatch(/set ANTHROPIC_API_KEY/);
  expect(blocked).not.toHaveBeenCalled();
});

test("uses the caller's client, without its retries", async () => {
  const server = await loopbackServer({ script: () => ({ error: { status: 529 } }) });
  onTestFinished(server.close);
  const client = new Anthropic({ baseURL: server.url, apiKey: 'none', maxRetries: 5 });
  const agent = new Agent({ name: 'a', model: anthropic('m', { client }) });

  const { cause } = await failureOf(agent.run('go', { modelRetry: { attempts: 1 } }));

  expect(cause).toMatchObject({ code: 'server', status: 529 });
  expect(server.requests).toHaveLength(1);
  expect(() => anthropic('m', { client, apiKey: 'k' })).toThrow(/on the client/);
});

test('refuses a request field in the place of an option', () => {
  expect(() => anthropic('m', { max_tokens: 1 } as never)).toThrow(/`max_tokens`.*`settings`/);
});

test('passes settings through, and leaves room for a thinking budget', async () => {
  const { url, requests } = await serve();
  const search = { type: 'web_search_20250305', name: 'web_search' } as const;
  const thinking = { type: 'enabled', budget_tokens: 20_000 } as const;
  const model = anthropic('m', {
    baseURL: url,
    settings: {
      thinking,
      tools: [search],
      tool_choice: { type: 'auto', disable_parallel_tool_use: true },
    },
    toolSettings: { eager_input_streaming: true },
  });

  await new Agent({ ...toolkit().options, model }).run('go', { toolChoice: 'required' });

  expect(requests[0]!.body).toMatchObject({
    thinking,
    max_tokens: 36_384,
    tools: [{ name: 'read', eager_input_streaming: true }, { name: 'write' }, search],
    tool_choice: { type: 'any', disable_parallel_tool_use: true },
  });
});

test('sends an image by address, and a data URL as bytes', async () => {
  const { url, requests } = await serve();
  const urls = [`${url}/a.png`, 'data:image/gif;base64,R0lG'];

  await new Agent({ name: 'a', model: anthropic('m', { baseURL: url }) }).run([
    { role: 'user', content: urls.map((address) => ({ type: 'image', url: address })) },
  ]);

  expect((requests[0]!.body as any).messages[0].content).toEqual([
    { type: 'image', source: { type: 'url', url: urls[0] } },
    { type: 'image', source: { type: 'base64', media_type: 'image/gif', data: 'R0lG' } },
  ]);
});

async function askFor(field: z.ZodType, answer: unknown) {
  const { url, requests } = await serve(JSON.stringify({ field: answer }));
  const model = anthropic('m', { baseURL: url });
  const { output } = await new Agent({ name: 'a', model, output: z.object({ field }) }).run('go');
  expect(output).toEqual({ field: answer });
  return requests[0]!.body as any;
}

test('moves the bounds of an output schema, which the API refuses, into words', async () => {
  const { schema } = (await askFor(z.number().min(1), 2)).output_config.format;

  expect(schema.properties.field).toEqual({ type: 'number', description: '{minimum: 1}' });
  expect(schema.additionalProperties).toBe(false);
});

const tree: z.ZodType = z.lazy(() => z.array(tree));

test.each([
  ['a record', z.record(z.string(), z.number()), { a: 1 }],
  ['a value of any type', z.unknown(), 1],
  ['recursion', tree, [[]]],
])('asks in words for an output with %s', async (_, field, answer) => {
  const body = await askFor(field, answer);

  expect(body.output_config).toBeUndefined();
  expect(body.system).toMatch(/JSON alone.*"field"/);
});
