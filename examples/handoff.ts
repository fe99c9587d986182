// One agent passes the conversation to another. A call with effects that came with the handoff is
// skipped, and the next agent is told so.
import { Agent, tool } from 'volley';
import { z } from 'zod';
import { logCalls } from './support/log-calls.ts';
import { scripted, toolCall } from './support/script.ts';

const closeTicket = tool({
  name: 'close_ticket',
  description: 'Close the ticket.',
  execute: () => 'Closed.',
});

const listCharges = tool({
  name: 'list_charges',
  description: 'List the amounts charged for an order.',
  input: z.object({ order: z.string() }),
  readOnly: true,
  execute: () => [40, 40],
});

const model = scripted(
  [toolCall('close_ticket'), toolCall('handoff', { name: 'billing', reason: 'A double charge.' })],
  [toolCall('list_charges', { order: 'A-17' })],
  ({ results }) => `I see these charges: ${results.flat().join(' and ')}.`,
);

const billing = new Agent({
  name: 'billing',
  description: 'Answers questions about charges.',
  model,
  tools: [listCharges],
});

const reception = new Agent({
  name: 'reception',
  instructions: 'Hand each customer to the right team.',
  model,
  tools: [closeTicket],
  handoffs: [billing],
});

const { agent, text } = await reception.run('I was charged twice for A-17.', {
  onEvent: logCalls(),
});
console.log(`${agent.name}: ${text}`);
