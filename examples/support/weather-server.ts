import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

const CELSIUS = new Map([
  ['Oslo', 4],
  ['Cairo', 29],
  ['São Paulo', 22],
]);

/** A slow weather service on this machine, with made-up readings. It fails Oslo's first request. */
export async function weatherServer(): Promise<{ url: string; close: () => void }> {
  let failed = false;
  const server = createServer(async (request, response) => {
    const city = new URL(request.url ?? '', 'http://localhost').searchParams.get('city') ?? '';
    await sleep(100);
    if (!CELSIUS.has(city)) return response.writeHead(404).end();
    if (city === 'Oslo' && !failed) {
      failed = true;
      return response.writeHead(503).end();
    }
    return response.end(JSON.stringify({ celsius: CELSIUS.get(city) }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  return { url: `http://127.0.0.1:${port}`, close: () => server.close() };
}
