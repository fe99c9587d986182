import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { serveStdio, StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import { Client } from '@modelcontextprotocol/client';
import { describe, expect, it } from 'vitest';
import { type CallEvent, runCalls } from 'volley';
import { gate } from '../support/gate.ts';
import { serve, serveEverything, serveOverSse } from './support/http.ts';
import { piped } from './support/puppet.ts';
import { callsOf, connect, everything, officialClient, proxied } from './support/servers.ts';

const LONG = 'e__trigger-long-running-operation';

it.each([
  ['stdio', async () => everything],
  ['Streamable HTTP', async () => ({ url: (await serveEverything()).url })],
  ['SSE', async () => ({ url: (await serveOverSse()).url, type: 'sse' as const })],
])('runs the tools of server-everything over %s', async (_, start) => {
  const { tools, names } = await connect({ e: await start() });
  const events: CallEvent[] = [];
  const results = await runCalls(
    tools(),
    callsOf(
      ['e__echo', { message: 'héllo' }],
      ['e__get-structured-content', { location: 'Chicago' }],
      ['e__get-tiny-image'],
      [LONG, { duration: 0.03, steps: 3 }],
      ['e__get-sum', { a: 'one', b: 2 }],
    ),
    { onEvent: (event) => void events.push(event) },
  );
  const [echo, weather, image] = results.forModel;
  expect(results.map(({ status }) => status)).toEqual(['ok', 'ok', 'ok', 'ok', 'invalid']);
  expect(echo!.content).toBe('{"result":"Echo: héllo"}');
  expect(JSON.parse(weather!.content).result.temperature).toBeTypeOf('number');
  expect(image!.images).toMatchObject([{ mediaType: 'image/png' }]);
  const progress = events.find(({ type }) => type === 'call-progress');
  expect(progress).toMatchObject({ id: 'c3', data: { progress: 1, total: 3 } });
  expect(names()).not.toContain('e__simulate-research-query');
});

describe('over HTTP', () => {
  const echo = callsOf(['e__echo', { message: 'a' }], ['e__echo', { message: 'b' }]);

  it('sends its headers, and ends its session', async () => {
    const { url, requests, sessions } = await serveEverything();
    const mcp = await connect({ e: { url, headers: { Authorization: 'Bearer abc' } } });
    expect(sessions.size).toBe(1);
    await mcp.close();
    expect(sessions.size).toBe(0);
    const sent = new Set(requests.map(({ headers }) => headers.get('authorization')));
    expect([...sent]).toEqual(['Bearer abc']);
  });

  it('opens one new session when the server has forgotten the last', async () => {
    const { url, sessions } = await serveEverything();
    const { tools } = await connect({ e: { url } });
    sessions.clear();
    expect(await runCalls(tools(), echo)).toMatchObject([{ status: 'ok' }, { status: 'ok' }]);
    expect(sessions.size).toBe(1);
  });

  it('interrupts the call of a server that goes away, and skips later ones', async () => {
    const { url, stop } = await serveEverything();
    const { tools } = await connect({ e: { url } });
    const [result] = await runCalls(tools(), callsOf([LONG, { duration: 20, steps: 400 }]), {
      onEvent: ({ type }) => type === 'call-progress' && stop(),
    });
    expect(result!.status).toBe('interrupted');
    const later = await runCalls(tools(), echo);
    expect(later.map(({ reason }) => reason)).toEqual(['unavailable', 'unavailable']);
  });

  it('does not call a retry that finds the server gone "not run"', async () => {
    const { url, stop } = await serveEverything();
    const retried = { idempotent: true, retry: { attempts: 2, delayMs: 0 } };
    const rules = { tools: { 'trigger-long-running-operation': retried } };
    const { tools } = await connect({ e: { url, rules } });
    const results = await runCalls(tools(), callsOf([LONG, { duration: 20, steps: 400 }]), {
      onEvent: ({ type }) => type === 'call-progress' && stop(),
    });
    expect(results).toMatchObject([{ status: 'interrupted', attempts: 2 }]);
  });

  it('keeps a key out of the error when the server repeats it', async () => {
    const { url } = await serve(() => new Response('Bad key s3cr3t-t0ken', { status: 403 }));
    const failure = connect({ e: { url, headers: { Authorization: 'Bearer s3cr3t-t0ken' } } });
    await expect(failure).rejects.toThrow(/Bad key \[hidden\].*HTTP 403/);
  });
});

describe('a server that speaks only the current revision', () => {
  function modern() {
    const [started, aborted] = [gate(), gate()];
    const create = () => {
      const server = new McpServer({ name: 'modern', version: '1' });
      server.registerTool('hello', {}, () => ({ content: [{ type: 'text', text: 'Hello' }] }));
      server.registerTool('hang', {}, ({ mcpReq }) => {
        mcpReq.signal.addEventListener('abort', () => aborted.open());
        if (mcpReq.signal.aborted) aborted.open();
        started.open();
        return new Promise<never>(() => {});
      });
      return server;
    };
    const stdio = () =>
      piped((socket) => {
        const transport = new StdioServerTransport(socket, socket);
        serveStdio(create, { legacy: 'reject', transport });
      });
    const http = async () => ({
      url: (await serve(createMcpHandler(create, { legacy: 'reject' }).fetch)).url,
    });
    return { stdio, http, started, aborted };
  }

  it.each(['stdio', 'http'] as const)('is called and cancelled over %s', async (transport) => {
    const server = modern();
    const { tools } = await connect({
      m: { ...(await server[transport]()), rules: { settleMs: 0 } },
    });
    const stop = new AbortController();
    const running = runCalls(tools(), callsOf(['m__hello'], ['m__hang']), { signal: stop.signal });
    await server.started.opened;
    stop.abort();
    expect(await running).toMatchObject([{ status: 'ok' }, { status: 'interrupted' }]);
    await server.aborted.opened;
  });

  it('works through the proxy, whose own answers and notices both sides accept', async () => {
    const server = modern();
    const launch = proxied(await server.stdio(), '--timeout-ms', '50');
    const host = new Client(
      { name: 'host', version: '1' },
      { versionNegotiation: { mode: 'auto' } },
    );
    const client = await officialClient(launch, host);
    expect(client.getProtocolEra()).toBe('modern');
    await client.listTools();
    expect(await client.callTool({ name: 'hang' })).toMatchObject({ isError: true });
    await server.aborted.opened;
  });
});
