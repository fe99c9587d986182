import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { onTestFinished } from 'vitest';
import { node, until } from './servers.ts';

const PIPE = `
  const socket = require('node:net').connect(Number(process.argv[1]), '127.0.0.1');
  process.stdin.pipe(socket).pipe(process.stdout);
  socket.on('error', () => {}).on('close', () => process.stdout.write('', () => process.exit(3)));`;

/** A stdio server whose other end is a socket in the test's own process. */
export async function piped(onSocket: (socket: Socket) => void) {
  const sockets: Socket[] = [];
  const server = createServer({ noDelay: true }, (socket) => {
    sockets.push(socket.on('error', () => {}));
    onSocket(socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return node('-e', PIPE, String((server.address() as AddressInfo).port));
}

export const writer = (name: string, more = {}) => ({
  name,
  inputSchema: { type: 'object' },
  ...more,
});
export const reader = (name: string) => writer(name, { annotations: { readOnlyHint: true } });
export const text = (text: string) => ({ content: [{ type: 'text', text }] });

/** A server that answers a tool call only when the test does. */
export async function puppet(tools: object[], pageSize = Infinity) {
  let socket: Socket;
  const write = (bytes: string) => void socket.write(bytes);
  const line = (body: object) => `${JSON.stringify({ jsonrpc: '2.0', ...body })}\n`;
  const send = (...bodies: object[]) => write(bodies.map(line).join(''));
  const calls: { id: number; params: any; answer: (result?: object) => void }[] = [];
  const cancelled: unknown[] = [];

  const answers: Record<string, (params: any) => object> = {
    ping: () => ({}),
    initialize: ({ protocolVersion }) => ({
      protocolVersion,
      capabilities: { tools: { listChanged: true } },
      serverInfo: { name: 'puppet', version: '1' },
    }),
    'tools/list': (params) => {
      const start = Number(params?.cursor ?? 0);
      const end = start + pageSize;
      return {
        tools: tools.slice(start, end),
        ...(end < tools.length && { nextCursor: `${end}` }),
      };
    },
  };

  const launch = await piped((connected) => {
    socket = connected;
    const lines = createInterface({ input: socket }).on('error', () => {});
    lines.on('line', (received) => {
      const { id, method, params } = JSON.parse(received);
      if (answers[method]) send({ id, result: answers[method](params) });
      if (method === 'notifications/cancelled') cancelled.push(params.requestId);
      if (method !== 'tools/call') return;
      calls.push({ id, params, answer: (result = text('done')) => send({ id, result }) });
    });
  });

  return {
    launch,
    calls,
    cancelled,
    send,
    /** The call that arrives at this place, counted from 0. */
    call: (index: number) => until(() => calls[index]),
    die: () => void socket.end(),
    change: (next: object[]) => {
      tools = next;
      send({ method: 'notifications/tools/list_changed' });
    },
  };
}
