import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

const tsc = fileURLToPath(new URL('../../node_modules/typescript/bin/tsc', import.meta.url));

/** What the compiler has to say about the project in a folder. */
export function typeErrors(folder: URL): string {
  const args = [tsc, '--project', fileURLToPath(folder)];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  return status === 0 ? '' : `Exit code ${status}\n${stdout}${stderr}`;
}
