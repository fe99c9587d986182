// call.map spreads one call's large list over the worker threads, in chunks and with progress.
import { Agent, tool } from 'volley';
import { inThread } from 'volley/node';
import { scripted, toolCall } from './support/script.ts';

const readings = Array.from({ length: 100_000 }, (_, index) => index + 1);
const isPrime = inThread<number, boolean>(
  new URL('./threads/primes.ts', import.meta.url),
  'isPrime',
);

const findPrimes = tool({
  name: 'find_primes',
  description: 'Summarise the readings that are prime.',
  readOnly: true,
  execute: async (_args, call) => {
    // The answers come back in the order of the list, whichever chunk ends first.
    const verdicts = await call.map(readings, isPrime, { chunkSize: 25_000 });
    const primes = readings.filter((_, index) => verdicts[index]);
    return `${primes.length} readings are prime, from ${primes[0]} to ${primes.at(-1)}.`;
  },
});

const agent = new Agent({
  name: 'analyst',
  model: scripted([toolCall('find_primes')], ({ results }) => results.join()),
  tools: [findPrimes],
});

const run = agent.stream('Which readings are prime?');
for await (const event of run) {
  if (event.type === 'call-progress') console.log(' ', event.data);
}
console.log((await run.result).text);
