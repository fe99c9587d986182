import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** For `describe.skipIf(lacks(…))`: a test may skip on a laptop, never in CI. */
export function lacks(what: string, found: unknown): boolean {
  if (found) return false;
  if (process.env.CI) throw new Error(`${what} is missing, and CI may not skip tests.`);
  console.warn(`Skipping tests that need ${what}.`);
  return true;
}

/** Recordings and workloads of third parties, which are read in place. */
export const dataDir = fileURLToPath(new URL('../../../shared/data', import.meta.url));

export const lacksData = () => lacks('../shared/data', existsSync(dataDir));

export const findProgram = (name: string) =>
  (process.env.PATH ?? '')
    .split(delimiter)
    .map((dir) => join(dir, name))
    .find((path) => existsSync(path));
