import { onTestFinished } from 'vitest';
import type { Model, ModelEvent, ModelRequest, ModelResponse } from 'volley';
import { openai, openaiChat } from 'volley/openai';
import { loopbackServer, type LoopbackOptions } from 'volley/testing';
import { ChunkReader } from '../../src/openai/chat/chunk-reader.ts';

export const WIRES = [
  { wire: 'responses', create: openai },
  { wire: 'chat', create: openaiChat },
] as const;

/** Each wire over each transport. A `client` brings its own. */
export const ROUTES = WIRES.flatMap(({ wire, create }) =>
  (['fetch', 'http'] as const).map((transport) => ({
    wire,
    transport,
    create: (id: string, options: any = {}) =>
      create(id, options.client ? options : { ...options, transport }),
  })),
);

/** Options that reach a test's server, whatever key the environment holds. */
export const at = ({ url }: { url: string }) => ({ baseURL: url, apiKey: 'none' });

export async function serve(script: LoopbackOptions['script']) {
  const server = await loopbackServer({ script });
  onTestFinished(server.close);
  return server;
}

export const requestWith = (fields: Partial<ModelRequest> = {}): ModelRequest => ({
  instructions: undefined,
  messages: [{ role: 'user', content: 'Go.' }],
  tools: [],
  signal: new AbortController().signal,
  ...fields,
});

export async function ask(model: Model, fields?: Partial<ModelRequest>) {
  const events: ModelEvent[] = [];
  const response = await model.respond(requestWith(fields), (event) => events.push(event));
  return { ...response, ...summarize(response, events) };
}

export function summarize({ content }: ModelResponse, events: ModelEvent[]) {
  const plain = ({ id, name, arguments: json }: any) => ({ id, name, arguments: json });
  const said = (type: string) => events.map((e: any) => (e.type === type ? e.delta : '')).join('');
  return {
    events,
    said,
    calls: content.filter(({ type }) => type === 'call').map(plain),
    announced: events.flatMap((event) => (event.type === 'call' ? [plain(event.call)] : [])),
  };
}

export const sse = (...events: unknown[]) =>
  events
    .map((data) => `data: ${typeof data === 'string' ? data : JSON.stringify(data)}\n\n`)
    .join('');

export const chunk = (delta: object, finish_reason?: string) => ({
  choices: [{ index: 0, delta, finish_reason }],
});

/** An entry of `tool_calls`, written flat. */
export interface Piece {
  index?: number;
  id?: string;
  name?: string;
  json?: unknown;
  extra_content?: object;
}

export const chunkOf = ({ name, json, ...rest }: Piece) =>
  chunk({ tool_calls: [{ ...rest, function: { name, arguments: json } }] });

export const chatStream = (pieces: Piece[], finish = 'tool_calls') =>
  sse(...pieces.map(chunkOf), chunk({}, finish), '[DONE]');

/** Reads pieces with no server, for tests that need thousands of responses. */
export function accumulate(pieces: Piece[], { finish = 'tool_calls', names = ['a', 'b'] } = {}) {
  const events: ModelEvent[] = [];
  const reader = new ChunkReader({
    emit: (event) => events.push(event),
    earlyStart: true,
    origin: 'chat',
    tools: names.map((name) => ({ name, description: '', parameters: {} })),
  });
  for (const piece of pieces) reader.read(chunkOf(piece));
  reader.read(chunk({}, finish));
  const response = reader.end(true)!;
  return { ...response, ...summarize(response, events) };
}
