import { once } from 'node:events';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { shopServer } from '../../examples/service/shop-server.ts';

beforeAll(() => once(shopServer.listen(0, '127.0.0.1'), 'listening'));
afterAll(() => void shopServer.close());

async function post(user, path, body) {
  const response = await fetch(`http://127.0.0.1:${shopServer.address().port}${path}`, {
    method: 'POST',
    headers: { authorization: `Bearer ${user}-token` },
    body: typeof body === 'string' ? body : JSON.stringify(body),
  });
  return { status: response.status, ...(await response.json()) };
}

const askRefund = (user, order) => post(user, '/chat', { message: `Refund ${order}` });
const decide = ({ ticket }, approved) => post('staff', '/decide', { ticket, approved });

test('two requests for one refund, approved at once, pay once', async () => {
  const tickets = [await askRefund('ann', 'A-1'), await askRefund('ann', 'A-1')];
  const replies = await Promise.all(tickets.map((ticket) => decide(ticket, true)));
  expect(new Set(replies.map(({ text }) => text))).toEqual(
    new Set(['Refunded €40 for A-1.', 'A-1 is refunded already.']),
  );
});

test("a refused refund, or one of another user's order, pays nothing", async () => {
  expect((await decide(await askRefund('bob', 'B-1'), false)).text).toMatch(/refused/);
  expect((await decide(await askRefund('ann', 'B-1'), true)).text).toBe('You have no order B-1.');
  expect((await post('bob', '/chat', { message: 'B-1?' })).text).toBe('B-1 is paid.');
});

test.each([
  [401, 'eve', '/chat', { message: 'Hello' }],
  [400, 'ann', '/chat', '{'],
  [400, 'staff', '/decide', { ticket: 'x', approved: 'no' }],
  [404, 'ann', '/', {}],
  [413, 'ann', '/chat', { message: 'x'.repeat(10_000) }],
])('a bad request gets %i', async (status, user, path, body) => {
  expect(await post(user, path, body)).toEqual({ status, error: expect.any(String) });
});
