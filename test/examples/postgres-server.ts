import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { onTestFinished } from 'vitest';

const DEBIAN = '/usr/lib/postgresql';
const NOBODY = 65534;

export const postgresBin = (existsSync(DEBIAN) ? readdirSync(DEBIAN) : [])
  .map((version) => join(DEBIAN, version, 'bin'))
  .findLast((bin) => existsSync(join(bin, 'initdb')));

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Starts a server that lasts for the current test, and returns its URL. */
export async function startPostgres() {
  const cwd = mkdtempSync(join(tmpdir(), 'volley-postgres-'));
  // PostgreSQL does not run as root.
  const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (user) chownSync(cwd, user.uid, user.gid);
  const run = (program: string, ...args: string[]) =>
    promisify(execFile)(join(postgresBin, program), ['-D', 'data', ...args], {
      cwd,
      env: {},
      ...user,
    });
  onTestFinished(async () => {
    if (existsSync(join(cwd, 'data/postmaster.pid'))) await run('pg_ctl', 'stop', '-m', 'fast');
    rmSync(cwd, { recursive: true });
  });

  await run('initdb', '--username=postgres', '--auth=trust', '--encoding=UTF8', '--no-sync');
  const port = await freePort();
  const settings = `-F -h 127.0.0.1 -p ${port} -c unix_socket_directories=`;
  await run('pg_ctl', 'start', '--wait', '--log=log', '-o', settings);
  return `postgres://postgres@127.0.0.1:${port}/postgres`;
}
