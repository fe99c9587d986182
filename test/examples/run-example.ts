import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect } from 'vitest';

const cwd = fileURLToPath(new URL('../..', import.meta.url));

/** Runs an example as its README says to, and returns the lines after the note on the model. */
export async function runExample(name: string, env: Record<string, string> = {}) {
  const args = ['node_modules/jiti/lib/jiti-cli.mjs', `examples/${name}.ts`];
  // No key and no database of the developer's can reach it.
  const options = { cwd, env: { PATH: process.env.PATH, ...env }, timeout: 50_000 };
  const { stdout } = await promisify(execFile)(process.execPath, args, options);
  const [note, ...lines] = stdout.split('\n').flatMap((line) => line.trim() || []);
  expect(note).toContain('The model is scripted.');
  return lines;
}

/** Checks that each piece begins a line that comes after that of the piece before. */
export function expectInOrder(lines: string[], pieces: string[]) {
  const rest = [...pieces];
  for (const line of lines) if (rest.length > 0 && line.startsWith(rest[0])) rest.shift();
  expect(rest, lines.join('\n')).toEqual([]);
}
