// A slow call goes on in the background. The model does other work, and gets the result later.
import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, tool } from 'volley';
import { z } from 'zod';
import { logCalls } from './support/log-calls.ts';
import { scripted, toolCall } from './support/script.ts';

const runTests = tool({
  name: 'run_tests',
  description: 'Run the test suite.',
  // If it has not ended by then, the model is told that it is running.
  background: { afterMs: 20 },
  execute: (_args, { signal }) => sleep(500, '212 tests passed.', { signal }),
});

const writeNotes = tool({
  name: 'write_notes',
  description: 'Save the release notes.',
  input: z.object({ text: z.string() }),
  writes: 'notes',
  execute: () => 'Saved.',
});

const agent = new Agent({
  name: 'releaser',
  model: scripted(
    [toolCall('run_tests')],
    [toolCall('write_notes', { text: 'Faster start-up.' })],
    [toolCall('wait_for_call')],
    ({ results }) => {
      const [tests] = Object.values(results[0] as Record<string, { result: string }>);
      return `The notes are written, and ${tests?.result}`;
    },
  ),
  tools: [runTests, writeNotes],
});

const { text } = await agent.run('Test the release and write its notes.', { onEvent: logCalls() });
console.log(text);
