import { appendFileSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export interface Doom {
  /** The number of the point, counted over all processes. */
  at: number;
  /** The first dies, unless the process that passes the point is another of them. */
  pids: number[];
  /** The one of them that last asked the model dies instead. */
  runner?: boolean;
}

/** What each process calls at every point of the scene. */
export const pointIn = (dir: string) => (name: string) => {
  const file = (base: string) => join(dir, base);
  const { at, pids, runner }: Doom = JSON.parse(readFileSync(file('doom'), 'utf8'));
  appendFileSync(file('runners'), name === 'responding' ? ` ${process.pid}` : '');
  appendFileSync(file('points'), '.');
  if (pids.length === 0 || statSync(file('points')).size <= at) return;
  const chosen = runner ? readFileSync(file('runners'), 'utf8').split(' ').at(-1) : process.pid;
  const victim = pids.find((pid) => pid === Number(chosen)) ?? pids[0];
  try {
    writeFileSync(file('fired'), '', { flag: 'wx' });
  } catch {
    return;
  }
  process.kill(victim, 'SIGKILL');
};
