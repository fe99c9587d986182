import { expect } from 'vitest';
import { RunError, tool } from 'volley';
import { z } from 'zod';

const input = z.object({ key: z.string() });

export const read = (key: string, more?: object) => ({ name: 'read', arguments: { key }, ...more });
export const write = (key: string) => ({ name: 'write', arguments: { key } });

/** A reading and a writing tool. `ran` lists their starts, and `during` runs inside each. */
export function toolkit(during: (key: string, signal: AbortSignal) => unknown = () => {}) {
  const ran: string[] = [];
  const make = (name: string) =>
    tool({
      name,
      description: `Do a ${name}.`,
      input,
      ...(name === 'read' && { readOnly: true, reads: [] }),
      async execute({ key }, { signal }) {
        ran.push(`${name} ${key}`);
        await during(key, signal);
        return key.toUpperCase();
      },
    });
  return { ran, options: { name: 'a', tools: [make('read'), make('write')], ...quickRetry } };
}

export const quickRetry = { modelRetry: { delayMs: 1 } };

export async function failureOf(run: Promise<unknown>): Promise<RunError> {
  const outcome = await run.catch((error: unknown) => error);
  expect(outcome).toBeInstanceOf(RunError);
  return outcome as RunError;
}
