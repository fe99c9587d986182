import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

export const pathTo = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

/** The real `volley worker`. `ready` resolves once it serves, and rejects if it ends first. */
export function spawnWorker(args: string[], env: Record<string, string> = {}) {
  const child = spawn(process.execPath, [pathTo('../../dist/cli/main.js'), 'worker', ...args], {
    env: { ...process.env, REDIS_URL: undefined, ...env },
  });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (data) => (output += data));
  const ended = once(child, 'close').then(([code, signal]) => ({ code, signal, output }));
  const said = (words: string) =>
    new Promise<void>((resolve, reject) => {
      const look = () => {
        if (output.includes(words)) resolve();
      };
      child.stderr.on('data', look);
      look();
      ended.then(() => reject(new Error(`The worker ended: ${output}`)), reject);
    });
  const ready = said('Serving');
  ready.catch(() => {});
  return { child, ready, said, ended };
}
