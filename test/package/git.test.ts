import { pathToFileURL } from 'node:url';
import { test } from 'vitest';
import { findProgram, lacks } from '../support/needs.ts';
import { expectMainJob, install, INSTALL_MS, run, workspace } from './install.ts';

const { source, app } = workspace();
const SETTINGS = ['user.name=test', 'user.email=test@example.invalid', 'commit.gpgsign=false'];

test.skipIf(lacks('git', findProgram('git')))(
  'installed from a git URL, it builds itself and runs the main job',
  async () => {
    const git = (...args: string[]) =>
      run(source, 'git', ...SETTINGS.flatMap((setting) => ['-c', setting]), ...args);
    await git('init');
    await git('add', '.');
    await git('commit', '--quiet', '--message', 'Copy');
    await install(app, `git+${pathToFileURL(source).href}`);
    await expectMainJob(app);
  },
  INSTALL_MS,
);
