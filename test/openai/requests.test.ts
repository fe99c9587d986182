import OpenAI from 'openai';
import { describe, expect, test } from 'vitest';
import { Agent, tool, type Message } from 'volley';
import { z } from 'zod';
import { outputFormat } from '../../src/openai/output-format.ts';
import { ask, at, ROUTES, serve, WIRES } from './helpers.ts';

const spec = { name: 'a', description: 'A.', parameters: { type: 'object' } };
const a = tool({ name: 'a', description: 'A.', input: { type: 'object' }, execute: () => 1 });
const PNG = 'data:image/png;base64,AAAA';
const usage = { inputTokens: 9, cachedInputTokens: 4, outputTokens: 2 };

describe.each(ROUTES)('$wire over $transport', ({ wire, create }) => {
  const pick = <T>(responses: T, chat: T) => (wire === 'responses' ? responses : chat);
  const historyIn = (body: any): any[] => body.input ?? body.messages;

  test('sends no sampling defaults', async () => {
    const server = await serve(['Hi.']);
    await ask(create('m', at(server)), { toolChoice: 'auto' });
    const history = [{ role: 'user', content: 'Go.' }];
    expect(server.requests[0]?.body).toEqual({
      model: 'm',
      stream: true,
      ...pick<object>(
        { store: false, input: history },
        { stream_options: { include_usage: true }, messages: history },
      ),
    });
  });

  test('sends settings, headers, tools and the tool choice', async () => {
    const server = await serve(['Hi.']);
    const settings = { temperature: 0.5, top_k: 3, tools: [{ type: 'web_search' }] as never };
    const model = create('m', { ...at(server), settings, headers: { 'x-team': 'blue' } });
    await ask(model, { tools: [spec], toolChoice: { name: 'a' } });
    expect(server.requests[0]).toMatchObject({
      headers: { 'x-team': 'blue' },
      body: {
        temperature: 0.5,
        top_k: 3,
        parallel_tool_calls: true,
        tools: [
          pick<object>({ ...spec, strict: false }, { function: spec }),
          { type: 'web_search' },
        ],
        tool_choice: {
          type: 'function',
          ...pick<object>({ name: 'a' }, { function: { name: 'a' } }),
        },
      },
    });
  });

  test('reads the same response streamed and whole', async () => {
    const calls = [{ name: 'a', arguments: { text: 'Grüße 😀😀😀😀' } }, { name: 'a' }];
    const server = await serve(() => ({ reasoning: 'Let me think.', text: 'Well.', calls, usage }));
    const streamed = await ask(create('m', at(server)));
    const whole = await ask(create('m', { ...at(server), stream: false }));
    expect(server.requests.map(({ body }) => body.stream)).toEqual([true, false]);
    expect(whole).toMatchObject({ content: streamed.content, finish: 'complete', usage });
    expect(streamed.usage).toEqual(usage);
    expect(['reasoning', 'text'].map(whole.said)).toEqual(['Let me think.', 'Well.']);
    expect(['reasoning', 'text', 'call-delta'].map(streamed.said)).toEqual([
      'Let me think.',
      'Well.',
      '{"text":"Grüße 😀😀😀😀"}{}',
    ]);
  });

  test('a history only grows at its end, and is the same after being saved', async () => {
    const server = await serve(({ turn }) =>
      turn < 2 ? { reasoning: 'Hm.', text: 'Wait.', calls: [{ name: 'a' }] } : 'Done.',
    );
    const agent = new Agent({ name: 'x', model: create('m', at(server)), tools: [a] });
    const { messages } = await agent.run('Go.');
    await agent.run(JSON.parse(JSON.stringify(messages.slice(0, -1))));
    const [, second, third, again] = server.requests.map(({ text }) => text);
    expect(second).toContain('Hm.');
    expect(third!.startsWith(second!.slice(0, -']}'.length))).toBe(true);
    expect(again).toBe(third);
  });

  test('continues a history from the other wire', async () => {
    const turn = { reasoning: 'Secret.', calls: [{ name: 'a', id: 'x'.repeat(70) }] };
    const server = await serve([turn, 'One.', 'Two.']);
    const other = WIRES.find((candidate) => candidate.wire !== wire)!.create('m', at(server));
    const agent = new Agent({ name: 'x', model: other, tools: [a] });
    const { messages } = await agent.run('Go.');
    await agent
      .with({ model: create('m', at(server)) })
      .run([...messages, { role: 'user', content: 'More.' }]);
    expect(server.requests[2]).toMatchObject({ wire, turn: 2 });
    expect(server.requests[2]?.text).not.toMatch(/Secret|x{41}/);
  });

  test('puts images where the wire takes them', async () => {
    const server = await serve(['Hi.']);
    const images = [{ type: 'image', mediaType: 'image/png', data: 'AAAA' } as const];
    const messages: Message[] = [
      { role: 'user', content: [{ type: 'image', url: PNG }] },
      {
        role: 'assistant',
        content: ['1', '2'].map((id) => ({ type: 'call', id, name: 'a', arguments: '' })),
      },
      {
        role: 'tool',
        content: [
          { id: '1', name: 'a', content: 'one', images },
          { id: '2', name: 'a', content: 'two' },
        ],
      },
    ];
    await ask(create('m', at(server)), { messages });
    const sent = historyIn(server.requests[0]?.body);
    const image = { image_url: pick<unknown>(PNG, { url: PNG }) };
    expect(sent[0].content).toMatchObject([image]);
    expect(sent.slice(pick(-2, -3))).toMatchObject(
      pick<object[]>(
        [{ output: [{ text: 'one' }, image] }, { output: 'two' }],
        [{ content: 'one' }, { content: 'two' }, { role: 'user', content: [{}, image] }],
      ),
    );
  });

  test('asks for the output schema', async () => {
    const server = await serve(['{"n":1}']);
    const output = z.object({ n: z.number() });
    const result = await new Agent({ name: 'x', model: create('m', at(server)), output }).run(
      'Go.',
    );
    const body: any = server.requests[0]?.body;
    expect(result.output).toEqual({ n: 1 });
    expect(body.text?.format ?? body.response_format.json_schema).toMatchObject({
      strict: true,
      schema: { required: ['n'], additionalProperties: false },
    });
  });

  test("uses the caller's client, without its retries", async () => {
    const server = await serve([{ error: { status: 500 } }, 'Hi.']);
    const model = create('m', { client: new OpenAI({ ...at(server), apiKey: 'mine' }) });
    await expect(ask(model)).rejects.toMatchObject({ code: 'server' });
    expect((await ask(model)).said('text')).toBe('Hi.');
    expect(server.requests[1]?.headers.authorization).toBe('Bearer mine');
  });
});

test.each([
  ['an optional field', z.object({ n: z.number().optional() })],
  ['a record inside', z.object({ n: z.array(z.record(z.string(), z.number())) })],
  ['any value', z.object({ n: z.unknown() })],
  ['a list at the root', z.array(z.number())],
])('an output schema with %s is sent unchanged, and not strict', (_name, shape) => {
  const schema = z.toJSONSchema(shape);
  expect(outputFormat(schema as never)).toEqual({ name: 'answer', schema, strict: false });
});
