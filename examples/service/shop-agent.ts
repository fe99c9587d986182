import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, type CallContext, key, limit, tool } from 'volley';
import { z } from 'zod';
import { scripted, toolCall } from '../support/script.ts';

export interface Customer {
  user: string;
}

const orders = new Map([
  ['A-1', { user: 'ann', euros: 40, refunded: false }],
  ['B-1', { user: 'bob', euros: 15, refunded: false }],
]);

/** The model chooses the order, so every tool checks whose it is. */
function ownOrder(id: string, { user }: Customer): { euros: number; refunded: boolean } {
  const order = orders.get(id);
  if (order?.user !== user) throw new Error(`You have no order ${id}.`);
  return order;
}

const input = z.object({ order: z.string() });

const orderStatus = tool({
  name: 'order_status',
  description: 'Get the status of an order.',
  input,
  readOnly: true,
  reads: ({ order }) => key('orders', order),
  execute: ({ order }, { context }: CallContext<Customer>) =>
    `${order} is ${ownOrder(order, context).refunded ? 'refunded' : 'paid'}.`,
});

const refund = tool({
  name: 'refund',
  description: 'Refund an order in full.',
  input,
  // Two conversations cannot both pass the check below and pay twice.
  writes: ({ order }) => key('orders', order),
  needsApproval: true,
  execute: async ({ order: id }, { context }: CallContext<Customer>) => {
    const order = ownOrder(id, context);
    if (order.refunded) throw new Error(`${id} is refunded already.`);
    await sleep(20); // Stands for the payment provider.
    order.refunded = true;
    return `Refunded €${order.euros} for ${id}.`;
  },
});

/** Each user has a budget of their own, across all their conversations. */
const perUser = limit<unknown, Customer>({
  name: '5 calls a minute for each user',
  concurrency: 2,
  rate: { calls: 5, perMs: 60_000 },
  by: (_args, { context }) => context.user,
  maxWaitMs: 1000,
});

export const shopAgent = new Agent<Customer>({
  name: 'shop',
  instructions: 'Help customers with their orders.',
  // One call for each order that the message names.
  model: scripted(
    ({ prompt }) => {
      const name = /refund/i.test(prompt) ? 'refund' : 'order_status';
      const calls = prompt.match(/\b[A-Z]-\d+/g)?.map((order) => toolCall(name, { order }));
      return calls ?? 'Which order do you mean?';
    },
    ({ results }) => results.join(' '),
  ),
  tools: [orderStatus, refund],
  limits: [perUser],
});
