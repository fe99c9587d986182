import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { describe, expect, test } from 'vitest';
import { at, serve } from '../openai/helpers.ts';
import { gate } from '../support/gate.ts';

const args = { city: 'Zürich 😀😀😀😀' };
const turn = { reasoning: 'Hm.', text: 'Let me look.', calls: [{ name: 'a', arguments: args }] };
const user = { role: 'user' as const, content: 'Go.' };

const post = ({ url }: { url: string }, path: string, body: object) =>
  fetch(`${url}/v1/${path}`, { method: 'POST', body: JSON.stringify({ model: 'm', ...body }) });

describe('the official SDKs read it, streamed and whole', () => {
  test('Responses', async () => {
    const { responses } = new OpenAI(at(await serve(() => turn)));
    const body = { model: 'm', input: 'Go.' };
    for (const response of [responses.create(body), responses.stream(body).finalResponse()]) {
      expect((await response).output).toMatchObject([
        { summary: [{ text: 'Hm.' }] },
        { content: [{ text: 'Let me look.' }] },
        { call_id: 'call_0_0', arguments: JSON.stringify(args), status: 'completed' },
      ]);
    }
  });

  test('Chat Completions', async () => {
    const { completions } = new OpenAI(at(await serve(() => turn))).chat;
    const body = { model: 'm', messages: [user] };
    for (const reply of [
      completions.create(body),
      completions.stream(body).finalChatCompletion(),
    ]) {
      expect((await reply).choices[0]).toMatchObject({
        finish_reason: 'tool_calls',
        message: {
          content: 'Let me look.',
          tool_calls: [{ id: 'call_0_0', function: { arguments: JSON.stringify(args) } }],
        },
      });
    }
  });

  test('Anthropic', async () => {
    const { messages } = new Anthropic(at(await serve(() => turn))).beta;
    const body = { model: 'm', max_tokens: 99, messages: [user] };
    for (const message of [messages.create(body), messages.stream(body).finalMessage()]) {
      expect(await message).toMatchObject({
        stop_reason: 'tool_use',
        content: [{ thinking: 'Hm.' }, { text: 'Let me look.' }, { id: 'call_0_0', input: args }],
      });
    }
  });
});

describe.each([
  {
    path: 'responses',
    call: { type: 'function_call', call_id: 'c' },
    result: { type: 'function_call_output', call_id: 'c' },
    cut: '"reason":"max_output_tokens"',
  },
  {
    path: 'chat/completions',
    call: { role: 'assistant', tool_calls: [{ id: 'c' }] },
    result: { role: 'tool', tool_call_id: 'c' },
    cut: '"finish_reason":"length"',
  },
  {
    path: 'messages',
    call: { role: 'assistant', content: [{ type: 'tool_use', id: 'c' }] },
    result: { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'c' }] },
    cut: '"stop_reason":"max_tokens"',
  },
])('$path', ({ path, call, result, cut }) => {
  test.each([
    ['a paired call', [user, call, result], 200, /turn 1/],
    ['a call with no result', [user, call], 400, /No result found/],
    ['a result that comes late', [user, call, user, result], 400, /No result found/],
    ['a result with no call', [user, result], 400, /No tool call found/],
    ['two results for one call', [user, call, result, result], 400, /No tool call found/],
  ])('answers %s', async (_name, history, status, text) => {
    const server = await serve(({ turn }) => `turn ${turn}`);
    const response = await post(server, path, { input: history, messages: history });
    expect([response.status, await response.text()]).toEqual([status, expect.stringMatching(text)]);
  });

  test.each([true, false])('refuses, cuts, fails and drops (stream: %s)', async (stream) => {
    const server = await serve([
      { error: { status: 429, retryAfterMs: 1500 } },
      { ...turn, cut: true },
      { ...turn, finish: 'error' },
      { ...turn, finish: 'drop' },
    ]);
    const { status, headers } = await post(server, path, { stream });
    const next = async () => (await post(server, path, { stream })).text();
    expect([status, headers.get('retry-after')]).toEqual([429, '2']);
    expect(await next()).toContain(cut);
    expect(await next()).toContain('The script failed this response.');
    await expect(next()).rejects.toThrow(/terminated|fetch failed/);
  });
});

test('holds many conversations at once', async () => {
  const all = gate();
  let arrived = 0;
  const hold = () => (++arrived === 100 && all.open(), all.opened);
  const server = await serve(({ body }) => ({ text: `<${String(body.input)}>`, hold }));
  const replies = Array.from({ length: 100 }, async (_, input) =>
    expect(await (await post(server, 'responses', { input, stream: true })).text()).toContain(
      `<${input}>`,
    ),
  );
  await Promise.all(replies);
});

test('closing drops a response that is held', async () => {
  const server = await serve([{ text: 'Hi.', hold: gate().opened }]);
  const response = await post(server, 'responses', { stream: true });
  await server.close();
  await expect(response.text()).rejects.toThrow('terminated');
});

test('says what is wrong with a path, a body or a script', async () => {
  const server = await serve(() => Promise.reject(new Error('Bad script.')));
  const answer = async (path: string, body: object) => (await post(server, path, body)).text();
  expect(await answer('embeddings', {})).toContain('/v1/responses');
  expect(await answer('responses', { model: undefined })).toContain('`model`');
  expect(await answer('responses', {})).toContain('Bad script.');
});
