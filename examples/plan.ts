// With `plans`, a model sends dependent calls in one response. Each step starts as soon as the
// results that it refers to are in.
import { Agent, tool } from 'volley';
import { z } from 'zod';
import { logCalls } from './support/log-calls.ts';
import { scripted, toolCall } from './support/script.ts';

const findOrder = tool({
  name: 'find_order',
  description: 'Get the price in dollars and the weight of an order.',
  input: z.object({ id: z.string() }),
  readOnly: true,
  execute: () => ({ dollars: 120, kilos: 3 }),
});

const toEuros = tool({
  name: 'to_euros',
  description: 'Convert dollars to euros.',
  input: z.object({ dollars: z.number() }),
  readOnly: true,
  execute: ({ dollars }) => dollars * 0.9,
});

const postage = tool({
  name: 'postage',
  description: 'Get the postage in euros for a weight.',
  input: z.object({ kilos: z.number() }),
  readOnly: true,
  execute: ({ kilos }) => 4 + 2 * kilos,
});

const steps = [
  { id: 'order', tool: 'find_order', arguments: { id: 'A-17' }, hide: true },
  { id: 'price', tool: 'to_euros', arguments: { dollars: '{{order.dollars}}' } },
  { id: 'post', tool: 'postage', arguments: { kilos: '{{order.kilos}}' } },
];

const agent = new Agent({
  name: 'shop',
  plans: true,
  model: scripted([toolCall('plan', { steps })], ({ results }) => {
    const { price, post } = results[0] as Record<'price' | 'post', { result: number }>;
    return `It costs €${price.result}, and €${post.result} to post.`;
  }),
  tools: [findOrder, toEuros, postage],
});

const { text, messages } = await agent.run('What does order A-17 cost in euros, with postage?', {
  onEvent: logCalls(),
});
console.log(text);
console.log(`That took ${messages.filter(({ role }) => role === 'assistant').length} responses.`);
