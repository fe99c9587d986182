import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';

test('arguments, context and output are inferred', () => {
  const cwd = fileURLToPath(new URL('.', import.meta.url));
  const { stdout, status } = spawnSync('npx', ['tsc', '-p', cwd], { cwd, encoding: 'utf8' });
  expect({ stdout, status }).toEqual({ stdout: '', status: 0 });
});
