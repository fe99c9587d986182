import { getEventListeners } from 'node:events';
import { inspect } from 'node:util';
import OpenAI from 'openai';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { gate } from '../support/gate.ts';
import { serve as serveFetch } from '../mcp/support/http.ts';
import { serveStreams } from '../support/recordings.ts';
import { ask, at, requestWith, serve, sse, ROUTES } from './helpers.ts';

const KEY = 'sk-test-0123456789';
const failure = (code: string, message: RegExp) => ({
  name: 'ModelError',
  code,
  message: expect.stringMatching(message),
});

afterEach(() => void vi.unstubAllEnvs());

describe.each(ROUTES)('$wire over $transport', ({ create }) => {
  test.each([
    [400, 'request'],
    [401, 'setup'],
    [429, 'rate_limit'],
    [503, 'server'],
  ])('status %i is a %s error, after one request', async (status, code) => {
    const server = await serve(() => ({ error: { status, message: 'No.', retryAfterMs: 1500 } }));
    await expect(ask(create('m', at(server)))).rejects.toMatchObject({
      ...failure(code, /No\./),
      status,
      retryAfterMs: 1500,
    });
    expect(server.requests).toHaveLength(1);
  });

  test.each([
    ['a spent quota', 429, '{"error":{"code":"insufficient_quota"}}', failure('setup', /quota/)],
    ['a bare message', 400, '{"message":"Too long."}', failure('request', /Too long/)],
    ['plain text', 502, 'Bad gateway', failure('server', /Bad gateway/)],
    ['an error with status 200', 200, '{"error":"No model."}', failure('server', /No model/)],
    ['an empty object', 200, '{}', failure('stream', /makes no sense/)],
  ])('reads %s', async (_name, status, body, wanted) => {
    const server = await serveStreams([body], { status, type: 'application/json' });
    await expect(ask(create('m', at(server)))).rejects.toMatchObject(wanted);
  });

  test('a web page in place of a response points to the base URL', async () => {
    const server = await serveStreams(['<html>'], { type: 'text/html' });
    await expect(ask(create('m', at(server)))).rejects.toMatchObject(
      failure('request', /base URL/),
    );
  });

  test.each([
    ['broken JSON', sse('{"type":'), /not a JSON object/],
    ['the wrong shape', sse({ type: 'response.completed', choices: 1 }), /malformed event/],
    ['no last event', sse({}), /ended before its last event/],
  ])('a stream with %s fails', async (_name, body, message) => {
    const server = await serveStreams([body]);
    await expect(ask(create('m', at(server)))).rejects.toMatchObject(failure('stream', message));
  });

  test('a dropped or failed stream may be retried', async () => {
    const server = await serve([
      { text: 'Hi', finish: 'drop' },
      { text: 'Hi', finish: 'error' },
    ]);
    const model = create('m', at(server));
    await expect(ask(model)).rejects.toMatchObject({ code: 'stream', retryable: true });
    await expect(ask(model)).rejects.toMatchObject({ code: 'server', retryable: true });
  });

  test('a refused connection names the server', async () => {
    const server = await serve([]);
    await server.close();
    await expect(ask(create('m', at(server)))).rejects.toMatchObject(
      failure('connection', new RegExp(`Cannot reach ${server.url}.*ECONNREFUSED`)),
    );
  });

  test('an abort rejects with its reason, and closes the connection', async () => {
    const server = await serve([{ text: 'Hi', hold: gate().opened }]);
    const controller = new AbortController();
    const request = requestWith({ signal: controller.signal });
    const response = create('m', at(server)).respond(request, () => controller.abort('Stop.'));
    await expect(response).rejects.toBe('Stop.');
    await expect.poll(() => server.requests[0]?.signal.aborted, { timeout: 30_000 }).toBe(true);
  });

  test('an abort before the response begins does the same', async () => {
    const controller = new AbortController();
    const server = await serve(() => (controller.abort('Stop.'), gate<string>().opened));
    await expect(ask(create('m', at(server)), { signal: controller.signal })).rejects.toBe('Stop.');
    await expect.poll(() => server.requests[0]?.signal.aborted, { timeout: 30_000 }).toBe(true);
  });

  test('leaves no listener on the signal', async () => {
    const { signal } = new AbortController();
    await ask(create('m', at(await serve(['Hi.']))), { signal });
    expect(getEventListeners(signal, 'abort')).toEqual([]);
  });

  test('no error holds the key', async () => {
    const message = `Wrong key: ${KEY}`;
    const refusing = await serve(() => ({ error: { status: 401, message } }));
    const failing = await serveStreams([sse({ error: { message } })]);
    for (const options of [
      { baseURL: refusing.url, apiKey: KEY },
      { baseURL: failing.url, apiKey: KEY },
      { baseURL: refusing.url, apiKey: `${KEY}\nx` },
      { ...at(refusing), headers: { authorization: `Bearer ${KEY}` } },
      { baseURL: `${refusing.url}?api-key=${KEY}`, apiKey: 'none' },
      { baseURL: refusing.url.replace('//', `//me:${KEY}@`), apiKey: 'none' },
      { client: new OpenAI({ baseURL: refusing.url, apiKey: async () => KEY }) },
    ]) {
      const error = await ask(create('m', options)).catch((thrown) => thrown);
      expect(error.name).toBe('ModelError');
      expect(inspect(error)).not.toContain(KEY);
    }
  });

  test("sends the base URL's query, and leaves out a header that is not set", async () => {
    const server = await serveFetch((request) =>
      Response.json({ error: `${request.url} ${request.headers.has('x-team')}` }, { status: 400 }),
    );
    const options = {
      baseURL: `${server.url}?v=1`,
      apiKey: 'none',
      headers: { 'x-team': undefined },
    };
    await expect(ask(create('m', options))).rejects.toThrow(/(responses|completions)\?v=1 false/);
  });

  test('takes the key and the URL from the environment, where a local server needs no key', async () => {
    const server = await serve(() => 'Hi.');
    vi.stubEnv('OPENAI_BASE_URL', server.url);
    for (const key of [undefined, `${KEY}\r\n`]) {
      vi.stubEnv('OPENAI_API_KEY', key);
      await ask(create('m'));
    }
    const sent = server.requests.map(({ headers }) => headers.authorization);
    expect(sent).toEqual(['Bearer none', `Bearer ${KEY}`]);
  });

  test('a missing key or a bad URL is named, and nothing is sent', async () => {
    // An aborted signal ensures that no request could leave this machine.
    const signal = AbortSignal.abort();
    vi.stubEnv('OPENAI_API_KEY', '');
    vi.stubEnv('OPENAI_BASE_URL', undefined);
    await expect(ask(create('m'), { signal })).rejects.toMatchObject(
      failure('setup', /set OPENAI_API_KEY/),
    );
    await expect(ask(create('m', { baseURL: 'localhost:80' }), { signal })).rejects.toMatchObject(
      failure('setup', /`baseURL` must be an http.*"localhost:80"/),
    );
  });

  test('wrong options throw at once', () => {
    expect(() => create('')).toThrow(/model id/);
    expect(() => create('m', { temperature: 0 } as never)).toThrow(/`temperature`.*`settings`/);
    const client = new OpenAI({ apiKey: KEY });
    expect(() => create('m', { client, transport: 'http' })).toThrow(/`transport`/);
    expect(() => create('m', { client, apiKey: KEY })).toThrow(/on the client/);
  });
});
