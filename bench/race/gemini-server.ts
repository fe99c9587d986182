import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { sum } from '../harness/measure.ts';
import type { Reply } from './script.ts';

/** Gemini's `generateContent`, for ADK: the whole response comes when a stream of it would end. */
export async function geminiServer(replyTo: (history: string) => Reply): Promise<string> {
  const server = createServer(async (request, response) => {
    const reply = replyTo(await text(request));
    const ms = reply.firstTokenMs + sum(reply.calls.map(({ decodeMs }) => decodeMs));
    if (ms > 0) await sleep(ms);
    // Gemini sends only whole calls, so one that is cut is left out.
    const calls = reply.cut ? reply.calls.slice(0, -1) : reply.calls;
    const parts = reply.text
      ? [{ text: reply.text }]
      : calls.map(({ name, arguments: args }) => ({ functionCall: { name, args } }));
    const finishReason = reply.cut ? 'MAX_TOKENS' : 'STOP';
    response.setHeader('content-type', 'application/json');
    response.end(
      JSON.stringify({ candidates: [{ content: { role: 'model', parts }, finishReason }] }),
    );
  });
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
