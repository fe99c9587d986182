import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const folder =
  process.env.BENCH_DATA ?? fileURLToPath(new URL('../../../shared/data', import.meta.url));

/** Reads a file of a public data set, which the repository does not hold. */
export function readData(path: string): string {
  const file = join(folder, path);
  if (existsSync(file)) return readFileSync(file, 'utf8');
  throw new Error(`${file} is missing. Set BENCH_DATA to the folder that holds ${path}.`);
}
