// A taskRunner decides when calls start. Whatever it does, calls that conflict keep their order.
import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, sequential, type TaskRunner, tool } from 'volley';
import { z } from 'zod';
import { scripted, toolCall } from './support/script.ts';

/** Runs the calls two at a time, and lets both end before it starts the next two. */
const inPairs: TaskRunner = async (tasks) => {
  const running: Promise<void>[] = [];
  for await (const task of tasks) {
    if (running.push(task()) === 2) await Promise.all(running.splice(0));
  }
  await Promise.all(running);
};

const steps: string[] = [];

const bake = tool({
  name: 'bake',
  description: 'Bake one tray.',
  input: z.object({ tray: z.int() }),
  execute: async ({ tray }) => {
    steps.push(`→${tray}`);
    await sleep(10);
    steps.push(`←${tray}`);
    return 'Baked.';
  },
});

const agent = new Agent({
  name: 'baker',
  model: scripted(
    [1, 2, 3, 4].map((tray) => toolCall('bake', { tray })),
    'All four are baked.',
  ),
  tools: [bake],
});

for (const [label, taskRunner] of Object.entries({ default: undefined, sequential, inPairs })) {
  await agent.run('Bake four trays.', { taskRunner });
  console.log(label.padEnd(10), ...steps.splice(0));
}
