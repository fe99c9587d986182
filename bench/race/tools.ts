import { readFile, writeFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { crunch } from './crunch.ts';
import type { RaceTool } from './runtime.ts';

/** How often `act` has run in this process. */
export const effects = { count: 0 };

const never = () => new Promise<never>(() => {});

const wait: RaceTool['execute'] = async ({ tag, size }, call) => {
  if (size > 0) await sleep(size, undefined, { signal: call.signal ?? undefined });
  // Only a tool can make this text, and the model counts it.
  return `done:${tag}`;
};

/** The tools that races choose from. `file` is what `update` changes. */
export const toolsFor = (file: string) =>
  ({
    lookup: { description: 'Look something up.', readOnly: true, execute: wait },
    act: {
      description: 'Do something.',
      execute: (job, call) => (effects.count++, wait(job, call)),
    },
    refund: { description: 'Pay money back.', needsApproval: true, execute: wait },
    crunch: {
      description: 'Compute.',
      module: new URL('crunch.ts', import.meta.url).href,
      execute: crunch,
    },
    update: {
      description: 'Add a line to the file.',
      writes: 'file',
      async execute(job, call) {
        const text = await readFile(file, 'utf8');
        const result = await wait(job, call);
        await writeFile(file, `${text}${job.tag}\n`);
        return result;
      },
    },
    fail: { description: 'Throw.', execute: () => Promise.reject(new Error('It broke.')) },
    hang: { description: 'Never return, with a time-out.', timeoutMs: 500, execute: never },
    deaf: { description: 'Never return.', execute: never },
  }) satisfies Record<string, Omit<RaceTool, 'name'>>;

export type ToolName = keyof ReturnType<typeof toolsFor>;
