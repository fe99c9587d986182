// CPU work runs on worker threads, where a timeout can stop even a loop that never gives way.
import { Agent, tool } from 'volley';
import { inThread } from 'volley/node';
import { z } from 'zod';
import { logCalls } from './support/log-calls.ts';
import { scripted, toolCall } from './support/script.ts';

const countPrimes = tool({
  name: 'count_primes',
  description: 'Count the primes below a number.',
  input: z.object({ below: z.int().positive() }),
  readOnly: true,
  // A search that is far too large gets only a short try.
  timeoutMs: ({ below }) => (below > 1e9 ? 500 : 30_000),
  execute: inThread(new URL('./threads/primes.ts', import.meta.url), 'countPrimes'),
});

const agent = new Agent({
  name: 'mathematician',
  model: scripted(
    [1e5, 1e6, 1e12].map((below) => toolCall('count_primes', { below })),
    ({ results }) => results.join('; '),
  ),
  tools: [countPrimes],
});

const { text } = await agent.run('Count the primes below 10⁵, 10⁶ and 10¹².', {
  onEvent: logCalls(),
});
console.log(text);
