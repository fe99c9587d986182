// Twenty calls read a counter and then write it. One line, `writes`, keeps them all.
import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, tool } from 'volley';
import { scripted, toolCall } from './support/script.ts';

let counter = 0;

const careless = tool({
  name: 'increment',
  description: 'Add one to the counter.',
  execute: async () => {
    const before = counter;
    await sleep(5); // Stands for a trip to a file or a database.
    return (counter = before + 1);
  },
});

const careful = tool({ ...careless, writes: 'counter' });

const model = scripted(
  Array.from({ length: 10 }, () => toolCall('increment')),
  'Done.',
);

for (const [label, increment] of [
  ['Without a key', careless],
  ['With a key', careful],
] as const) {
  counter = 0;
  const agent = new Agent({ name: 'clerk', model, tools: [increment] });
  // Keys hold across conversations too.
  await Promise.all([agent.run('Add 10.'), agent.run('Add 10.')]);
  console.log(`${label}: ${counter} of 20 increments kept.`);
}
