import type { AgentFlags } from '../flags.ts';
import { Job } from '../job.ts';
import { openAgent } from '../open-agent.ts';
import { readText } from '../read-text.ts';
import { outcomeOf, reportRun } from '../report-run.ts';
import { openConversation } from '../saved.ts';

type Flags = AgentFlags & { json?: boolean; conversation?: string };

export default async function run(words: string[], flags: Flags): Promise<void> {
  const prompt = await promptFrom(words);
  await Job.use(flags, async (job) => {
    const { agent, saved } = await openConversation(await openAgent(flags, job), flags);
    const began = performance.now();
    const outcome = await job.watch((options) =>
      outcomeOf(agent.run(prompt, { ...options, ...saved })),
    );
    reportRun(outcome, { screen: job.screen, flags, ms: performance.now() - began });
  });
}

async function promptFrom(words: string[]): Promise<string> {
  const typed = words.join(' ');
  const piped = typed === '-' || (words.length === 0 && !process.stdin.isTTY);
  const prompt = (piped ? await readText('-') : typed).trim();
  if (!prompt) throw new Error('There is no prompt. Try: volley run "What is 12 times 34?"');
  return prompt;
}
