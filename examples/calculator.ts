// Independent calls run together, and one that fails does not disturb the others.
import { Agent, type Tool, tool } from 'volley';
import { z } from 'zod';
import { logCalls } from './support/log-calls.ts';
import { scripted, toolCall } from './support/script.ts';

const pair = z.object({ a: z.number(), b: z.number() });
type Pair = z.infer<typeof pair>;

const operation = (
  name: string,
  description: string,
  execute: (args: Pair) => number,
): Tool<Pair> => tool<Pair>({ name, description, input: pair, readOnly: true, execute });

const tools = [
  tool({
    name: 'sum',
    description: 'Add a list of numbers.',
    input: z.object({ numbers: z.array(z.number()) }),
    readOnly: true,
    execute: ({ numbers }) => numbers.reduce((total, number) => total + number, 0),
  }),
  operation('subtract', 'Subtract b from a.', ({ a, b }) => a - b),
  operation('multiply', 'Multiply a by b.', ({ a, b }) => a * b),
  operation('divide', 'Divide a by b.', ({ a, b }) => {
    if (b === 0) throw new Error('Cannot divide by zero.');
    return a / b;
  }),
  operation('power', 'Raise a to the power of b.', ({ a, b }) => a ** b),
  tool({
    name: 'square_root',
    description: 'Take the square root of a number.',
    input: z.object({ number: z.number().nonnegative() }),
    readOnly: true,
    execute: ({ number }) => Math.sqrt(number),
  }),
];

const conversations = [
  {
    prompt: 'Find the roots of 144, 256, 625 and 900, then their sum.',
    model: scripted(
      [144, 256, 625, 900].map((number) => toolCall('square_root', { number })),
      ({ results }) => [toolCall('sum', { numbers: results })],
      ({ results }) => `Their sum is ${results.join()}.`,
    ),
  },
  {
    prompt: 'What are 10 / 0 and 5 × 3?',
    model: scripted(
      [toolCall('divide', { a: 10, b: 0 }), toolCall('multiply', { a: 5, b: 3 })],
      ({ results }) => `${results.join(' But 5 × 3 is ')}.`,
    ),
  },
];

for (const { prompt, model } of conversations) {
  console.log(prompt);
  const agent = new Agent({ name: 'calculator', model, tools });
  const { text } = await agent.run(prompt, { onEvent: logCalls() });
  console.log(`${text}\n`);
}
