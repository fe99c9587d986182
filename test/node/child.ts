import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

const root = fileURLToPath(new URL('../..', import.meta.url));

/** Runs a module's text in a real process, where `volley` is the built package. */
export function child(code: string, { shell = '' } = {}) {
  const node = [process.execPath, '--input-type=module', '--eval', code];
  const [command, ...args] = shell ? ['sh', '-c', `${shell}; exec "$@"`, 'sh', ...node] : node;
  const running = spawn(command, args, { cwd: root });
  onTestFinished(() => void running.kill('SIGKILL'));
  let stderr = '';
  running.stderr.on('data', (data) => (stderr += data));
  const lines = createInterface(running.stdout)[Symbol.asyncIterator]();
  const ended = once(running, 'close').then(([code, signal]) => ({ code, signal, stderr }));
  const line = async (): Promise<string> => {
    const { done, value } = await lines.next();
    if (done) throw new Error(`The process ended: ${(await ended).stderr}`);
    return value;
  };
  return { process: running, ended, line };
}
