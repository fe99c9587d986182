import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';

const SCRIPT = 'read -r _; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1"';

/**
 * Ends a process group when this process ends, or when the returned function is called.
 *
 * No exit handler runs after SIGKILL, and a library must not take over signals. So a shell waits
 * on a pipe, which the system closes however we die.
 */
export function guardGroup(group: number): () => void {
  const guard = spawn('/bin/sh', ['-c', SCRIPT, 'volley-guard', String(group)], {
    stdio: ['pipe', 'ignore', 'ignore'],
    env: { PATH: process.env.PATH },
    detached: true,
  });
  // Where there is no shell, a server still sees its input end.
  guard.on('error', () => {}).unref();
  (guard.stdin as Socket | undefined)?.unref();
  return () => guard.stdin?.destroy();
}
