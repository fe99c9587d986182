import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { MAIN } from '../cli/harness.ts';
import { connection, modelId } from './server.ts';

test('volley run answers with its calculator', async () => {
  const prompt = 'What are the square roots of 144 and 625?';
  const flags = ['--model', `openai:${await modelId()}`, '--base-url', connection.baseURL];
  const env = { ...process.env, OPENAI_API_KEY: connection.apiKey };

  const { stdout } = await promisify(execFile)(
    process.execPath,
    [MAIN, 'run', prompt, '--json', ...flags],
    { env },
  );

  const { calls, text } = JSON.parse(stdout);
  expect(calls).toMatchObject([
    { name: 'square_root', output: 12 },
    { name: 'square_root', output: 25 },
  ]);
  expect(text).toMatch(/12.*25/s);
});
