import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { expectMainJob, install, INSTALL_MS, ROOT, run, volley, workspace } from './install.ts';

const { source, app } = workspace();
let tarball: string;

beforeAll(async () => {
  symlinkSync(join(ROOT, 'node_modules'), join(source, 'node_modules'));
  const { stdout } = await run(source, 'npm', 'pack', '--silent');
  tarball = join(source, stdout.trim().split('\n').at(-1)!);
  await install(app, tarball);
}, INSTALL_MS);

test('the installed tarball runs the main job', () => expectMainJob(app));

test('publint finds nothing to mend', async () => {
  const publint = join(ROOT, 'node_modules', '.bin', 'publint');
  expect((await run(app, publint, 'run', tarball, '--strict')).stdout).toContain('All good');
});

test('the trace page is shipped', async () => {
  await volley(app, 'exec', 'calls.json', '--tools', 'tools.ts', '--trace', 'run.html');
  expect(readFileSync(join(app, 'run.html'), 'utf8')).toMatch(/<script.*onThread/s);
});

const ANTHROPIC = ['--model', 'anthropic:m', '--base-url', 'http://127.0.0.1:9'];

test.each([
  [['run', ...ANTHROPIC, 'Hi'], '@anthropic-ai/sdk'],
  [['exec', 'calls.json', '--mcp', 'mcp.json'], '@modelcontextprotocol/client'],
  [['worker', '--tools', 'tools.ts', '--redis', 'redis://127.0.0.1:9'], 'bullmq'],
])('%j names the optional package that it lacks', async (args, name) => {
  await expect(volley(app, ...args)).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringMatching(new RegExp(`^volley: .*npm install ${name}.*\n$`)),
  });
});
