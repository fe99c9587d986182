import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { RunContext, tool } from '@openai/agents';
import { expect, test } from 'vitest';
import { scheduleTools as scheduleAiSdk } from 'volley/ai-sdk';
import { scheduleTools as scheduleAgents } from 'volley/openai-agents';
import { z } from 'zod';
import { flush } from '../support/gate.ts';

setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc');

const options = { rules: { work: { writes: 'f' } } };

// Both outlive the calls, as they do in an app that reuses them. No framework is run, since one
// would keep the outputs itself.
const messages = [];
const context = new RunContext();

test.each([
  [
    'AI SDK',
    (execute) => {
      const { work } = scheduleAiSdk({ work: { execute } }, options);
      return (toolCallId) => {
        work.onInputAvailable({ toolCallId, messages, input: {} });
        return () => work.execute({}, { toolCallId, messages });
      };
    },
  ],
  [
    'OpenAI Agents',
    (execute) => {
      const own = tool({ name: 'work', description: '', parameters: z.object({}), execute });
      const [work] = scheduleAgents([own], options);
      return (callId) => () => work.invoke(context, '{}', { toolCall: { callId } });
    },
  ],
])('%s: finished calls are not kept, while the same scope is still busy', async (_name, wrap) => {
  const outputs = [];
  let kept;
  const announce = wrap(async () => {
    if (outputs.length < 100) {
      const output = {};
      outputs.push(new WeakRef(output));
      return output;
    }
    await flush();
    collect();
    kept = outputs.filter((output) => output.deref()).length;
  });
  const calls = Array.from({ length: 101 }, (_, index) => announce(`c${index}`));
  await Promise.all(calls.map((invoke) => invoke().then(() => {})));
  // The engine's heartbeat timer holds the async context of the call that started it.
  expect(kept).toBeLessThanOrEqual(2);
});
