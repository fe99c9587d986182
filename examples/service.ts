// An HTTP service for many users, with a budget for each and refunds that staff must approve.
// This file plays the clients. The service itself is in service/.
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { shopServer } from './service/shop-server.ts';

await once(shopServer.listen(0, '127.0.0.1'), 'listening');
const { port } = shopServer.address() as AddressInfo;

async function post(user: string, path: string, body: object): Promise<{ ticket?: string }> {
  const response = await fetch(`http://127.0.0.1:${port}${path}`, {
    method: 'POST',
    headers: { authorization: `Bearer ${user}-token` },
    body: JSON.stringify(body),
  });
  const { ticket, ...reply } = (await response.json()) as { ticket?: string };
  console.log(`  ${user} ${path}: ${response.status} ${JSON.stringify(reply)}`);
  return { ticket };
}

console.log('A refund waits for staff, and is paid once:');
const { ticket } = await post('ann', '/chat', { message: 'Please refund A-1.' });
await post('ann', '/chat', { message: 'Where is A-1?' });
await post('ann', '/decide', { ticket, approved: true });
await post('staff', '/decide', { ticket, approved: true });
await post('staff', '/decide', { ticket, approved: true });

console.log("Bob uses up his budget, and Ann's is untouched:");
await post('bob', '/chat', { message: 'Where is A-1?' });
await post('bob', '/chat', { message: 'Where is B-1? B-1? B-1? B-1? B-1?' });
await post('ann', '/chat', { message: 'Where is A-1?' });

shopServer.close();
