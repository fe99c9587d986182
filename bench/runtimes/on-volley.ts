import { Agent, type Model, RunError, tool } from 'volley';
import { z } from 'zod';
import { type Converse, INSTRUCTIONS, type Job, type RaceTool } from '../race/runtime.ts';

const input = z.object({ tag: z.string(), size: z.number() });

const onThread = async (module: string, name: string) =>
  (await import('volley/node')).inThread<Job, string>(module, name);

export async function onVolley(model: Model, tools: RaceTool[]): Promise<Converse> {
  const agent = new Agent({
    name: 'bench',
    instructions: INSTRUCTIONS,
    model,
    // The others send every result whole, so the output budget must not cut any.
    maxOutputChars: 10_000_000,
    tools: await Promise.all(
      tools.map(async ({ module, execute, ...rules }) =>
        tool({
          ...rules,
          input,
          execute: module ? await onThread(module, rules.name) : (job, call) => execute(job, call),
        }),
      ),
    ),
  });
  return async (prompt, { signal, keep }) => {
    try {
      return (await agent.run(prompt, { signal })).text;
    } catch (error) {
      if (error instanceof RunError) keep?.(error.result.messages);
      throw error;
    }
  };
}
