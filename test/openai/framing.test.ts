import type { UnderlyingSource } from 'node:stream/web';
import OpenAI from 'openai';
import { expect, test } from 'vitest';
import { openaiChat } from 'volley/openai';
import { gate } from '../support/gate.ts';
import { serveStreams } from '../support/recordings.ts';
import { ask, at, chunk, sse } from './helpers.ts';

const CLEAN = sse(chunk({ content: 'Grüße ' }), chunk({ content: '😀' }, 'stop'), '[DONE]');

test.each([
  ['CRLF', CLEAN.replaceAll('\n', '\r\n')],
  ['CR', CLEAN.replaceAll('\n', '\r')],
  ['a BOM', `\uFEFF${CLEAN}`],
  ['comments and empty events', CLEAN.replaceAll('\n\n', '\n\n: ping\n\ndata:\n\n')],
  ['no space after the colon', CLEAN.replaceAll('data: ', 'data:')],
  ['no `[DONE]` and no last line end', CLEAN.replace(sse('[DONE]'), '').trimEnd()],
  ['noise after the end', `${CLEAN}data: noise\n\n`],
])('a stream with %s reads as a clean one', async (_name, body) => {
  const response = await ask(openaiChat('m', at(await serveStreams([body]))));
  expect(response).toMatchObject({ finish: 'complete', content: [{ text: 'Grüße 😀' }] });
});

function modelReading(source: UnderlyingSource<Uint8Array>) {
  const fetch = async () => new Response(new ReadableStream(source));
  return openaiChat('m', { client: new OpenAI({ ...at({ url: 'http://127.0.0.1' }), fetch }) });
}

test('a body that stays open after its last event delays nothing, and is closed', async () => {
  const closed = gate();
  let open = true;
  const model = modelReading({
    start: (body) => body.enqueue(Buffer.from(CLEAN)),
    cancel: () => ((open = false), closed.open()),
  });
  expect([(await ask(model)).finish, open]).toEqual(['complete', true]);
  await closed.opened;
});

test('an event that never ends is refused', async () => {
  const megabyte = Buffer.alloc(2 ** 20, 'data: ');
  const model = modelReading({ pull: (body) => body.enqueue(megabyte) });
  await expect(ask(model)).rejects.toThrow(/an event of over \d+ characters/);
});
