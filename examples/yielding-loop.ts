// A long loop on the main thread gives way with call.yield(), so its sibling is not held up.
import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, tool } from 'volley';
import { z } from 'zod';
import { logCalls } from './support/log-calls.ts';
import { scripted, toolCall } from './support/script.ts';
import { isPrime } from './threads/primes.ts';

const countPrimes = tool({
  name: 'count_primes',
  description: 'Count the primes below a number.',
  input: z.object({ below: z.int().positive() }),
  readOnly: true,
  execute: async ({ below }, call) => {
    let count = 0;
    for (let number = 2; number < below; number++) {
      // Pauses only every few milliseconds, and throws if the call is aborted or times out.
      await call.yield();
      if (isPrime(number)) count++;
    }
    return count;
  },
});

const ping = tool({
  name: 'ping',
  description: 'Check that the process still answers.',
  readOnly: true,
  execute: () => sleep(1, 'pong'),
});

const agent = new Agent({
  name: 'mathematician',
  model: scripted(
    [toolCall('count_primes', { below: 500_000 }), toolCall('ping')],
    ({ results: [count] }) => `There are ${String(count)} primes below 500,000.`,
  ),
  tools: [countPrimes, ping],
});

const { text } = await agent.run('Count the primes below 500,000.', { onEvent: logCalls() });
console.log(text);
