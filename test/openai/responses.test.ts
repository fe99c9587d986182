import { expect, test } from 'vitest';
import type { AssistantPart } from 'volley';
import { openai } from 'volley/openai';
import { serveStreams } from '../support/recordings.ts';
import { ask, at, sse } from './helpers.ts';

const call = (n: number, status = 'completed') => ({
  type: 'function_call',
  id: `fc_${n}`,
  call_id: `c${n}`,
  name: 'a',
  arguments: `{"n":${n}}`,
  status,
});
const event = (type: string, fields: object) => ({ type: `response.${type}`, ...fields });
const added = (item: object, output_index?: number) =>
  event('output_item.added', { output_index, item: { ...item, status: 'in_progress' } });
const done = (item: object, output_index?: number) =>
  event('output_item.done', { output_index, item });
const completed = (...output: object[]) => event('completed', { response: { output } });

async function read(...events: object[]) {
  const server = await serveStreams([sse(...events)]);
  const model = openai('m', at(server));
  const response = await ask(model);
  async function replay(content: AssistantPart[] = response.content) {
    await ask(model, { messages: [{ role: 'assistant', content }] });
    return server.requests.at(-1).input;
  }
  return { ...response, replay };
}

test('interleaved calls are announced in their own order', async () => {
  const [a, b] = [call(0), call(1)];
  const { announced } = await read(
    added(a, 0),
    added(b, 1),
    done(b, 1),
    done(a, 0),
    completed(a, b),
  );
  expect(announced.map(({ id }) => id)).toEqual(['c0', 'c1']);
});

test('items with no index are matched by id, as llama.cpp sends them', async () => {
  const { id: _id, ...item } = call(0);
  const delta = event('function_call_arguments.delta', { item_id: 'c0', delta: '{"n":0}' });
  const { events, calls } = await read(added(item), delta, done(item), completed(item));
  expect(events.filter(({ type }) => type !== 'alive')).toMatchObject([
    { type: 'call-delta', index: 0, id: 'c0', name: 'a', delta: '{"n":0}' },
    { type: 'call' },
  ]);
  expect(calls).toHaveLength(1);
});

test('a cut is noticed where the server calls everything completed, as llama.cpp does', async () => {
  const cut = { ...call(1), arguments: '{"' };
  expect((await read(completed(call(0), cut))).finish).toBe('length');

  // A server that reports cuts is believed: these arguments are the model's own mistake.
  const honest = { output: [call(0), cut], incomplete_details: null };
  expect((await read(event('completed', { response: honest }))).finish).toBe('complete');
});

test.each<[string, string, object, string]>([
  ['stops before the arguments of a tool that has some', '', { name: 'a' }, 'length'],
  ['has none for a tool that has none', '', { name: 'bare' }, 'complete'],
  ['is closed but malformed, which the model can correct', '{"n":}', {}, 'complete'],
])('on such a server, a last call that %s', async (_name, json, fields, finish) => {
  const server = await serveStreams([sse(completed({ ...call(0), ...fields, arguments: json }))]);
  const tools = [
    { name: 'a', description: '', parameters: { properties: { n: {} } } },
    { name: 'bare', description: '', parameters: {} },
  ];
  expect((await ask(openai('m', at(server)), { tools })).finish).toBe(finish);
});

test('a reason for a cut outranks the status "completed"', async () => {
  const response = { output: [call(0)], incomplete_details: { reason: 'content_filter' } };
  expect((await read(event('completed', { response }))).finish).toBe('filter');
});

test.each([
  [19, 'complete'],
  [20, 'length'],
])('such a server is %i tokens into a limit of 20: %s', async (output_tokens, finish) => {
  const response = { output: [call(0)], usage: { output_tokens } };
  const server = await serveStreams([sse(event('completed', { response }))]);
  const model = openai('m', { ...at(server), settings: { max_output_tokens: 20 } });
  expect((await ask(model)).finish).toBe(finish);
});

test('calls are kept if only the stream has them, or only the last event', async () => {
  expect((await read(done(call(0), 0), completed())).calls).toHaveLength(1);
  expect((await read(completed(call(0)))).calls).toHaveLength(1);
});

test.each([
  ['is marked as cut', [done(call(0, 'in_progress'), 0), completed(call(0, 'in_progress'))]],
  ['never ended', [added(call(0), 0), completed()]],
])('a completed response is incomplete if a call %s', async (_name, events) => {
  expect(await read(...events)).toMatchObject({ finish: 'incomplete', announced: [] });
});

test('a refusal is text, and a filtered response', async () => {
  const message = { type: 'message', content: [{ type: 'refusal', refusal: 'No.' }] };
  expect(await read(completed(message))).toMatchObject({
    finish: 'filter',
    content: [{ text: 'No.' }],
  });
});

test('every item goes back in order, with the fields that it came with', async () => {
  const reasoning = { type: 'reasoning', id: 'rs', summary: [], encrypted_content: 'whole' };
  const search = { type: 'web_search_call', id: 'ws', action: { query: 'q' } };
  const message = (annotations: object[]) => ({
    type: 'message',
    id: 'msg',
    role: 'assistant',
    phase: 'commentary',
    content: [{ type: 'output_text', text: 'Hi.', annotations }],
  });
  const { status: _status, ...named } = { ...call(0), namespace: 'n', caller: { type: 'direct' } };
  const items = [reasoning, search, message([]), message([{ type: 'url_citation' }]), named];
  const partial = added({ ...reasoning, encrypted_content: 'wh' }, 0);
  const { replay } = await read(partial, ...items.map(done), completed(...items));
  expect(await replay()).toEqual(items);
});

test('reasoning that nothing follows, or that another server made, is left out', async () => {
  const { replay } = await read(completed({ type: 'reasoning', id: 'rs', summary: [] }));
  expect(await replay()).toEqual([]);
  const provider = { 'responses:api.x.ai': { type: 'reasoning', id: 'rs' } };
  const input = await replay([
    { type: 'reasoning', text: 'Hm.', provider },
    { type: 'text', text: 'Hi.', provider },
  ]);
  expect(input).toEqual([{ type: 'message', role: 'assistant', content: 'Hi.' }]);
});
