// One agent serves 100 conversations at once. Each has its own context, and all share one limit.
import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, type CallContext, limit, tool } from 'volley';
import { scripted, toolCall } from './support/script.ts';

interface User {
  id: number;
}

let open = 0;
let busiest = 0;

const loyaltyPoints = tool({
  name: 'loyalty_points',
  description: "Look up the current user's points.",
  readOnly: true,
  limits: [limit({ name: 'loyalty API', concurrency: 10 })],
  // The user comes from the context, so the model cannot ask about anybody else.
  execute: async (_args, { context, signal }: CallContext<User>) => {
    busiest = Math.max(busiest, ++open);
    await sleep(20, undefined, { signal }).finally(() => open--);
    return context.id * 10;
  },
});

const agent = new Agent<User>({
  name: 'assistant',
  model: scripted(
    [toolCall('loyalty_points')],
    ({ results }) => `You have ${results.join()} points.`,
  ),
  tools: [loyaltyPoints],
});

const users = Array.from({ length: 100 }, (_, index) => ({ id: index + 1 }));
const runs = await Promise.all(
  users.map((user) => agent.run('How many points do I have?', { context: user })),
);

for (const id of [1, 2, 100]) console.log(`User ${id}: ${runs[id - 1]?.text}`);
console.log(`${runs.length} conversations, and at most ${busiest} lookups at once.`);
