import { request as http, type IncomingMessage } from 'node:http';
import { request as https } from 'node:https';
import { buffer, text } from 'node:stream/consumers';

/**
 * As much of `fetch` as an SDK and `readResponse` use, over `node:http` and its global agents.
 * It saves the cost of web streams. It follows no redirect, and asks for no compression.
 */
export async function httpFetch(input: unknown, init: RequestInit = {}): Promise<Response> {
  const url = new URL(String(input));
  const message = await new Promise<IncomingMessage>((resolve, reject) => {
    const sent = Object.fromEntries(init.headers as Headers);
    sent['accept-encoding'] = 'identity';
    const send = url.protocol === 'https:' ? https : http;
    const request = send(url, { method: init.method, headers: sent }, resolve);
    request.on('error', reject).end(init.body);
    // Node's own `signal` option crashes the process if it fires just as the socket is being freed.
    init.signal?.addEventListener('abort', () => request.destroy());
  });
  const { statusCode: status = 0 } = message;
  const headers = new Headers(message.headers as Record<string, string>);
  if (status >= 300) return new Response(await buffer(message), { status, headers });

  const getReader = (): object => {
    const chunks = message[Symbol.asyncIterator]();
    return { read: () => chunks.next(), cancel: async () => message.destroy() };
  };
  const body = { getReader };
  return { ok: true, status, url: url.href, headers, body, text: () => text(message) } as Response;
}
