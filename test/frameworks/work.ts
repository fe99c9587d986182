import { isMainThread } from 'node:worker_threads';

export function where({ text }: { text: string }): string {
  while (text === 'spin');
  if (text === 'throw') throw new Error('the secret is 42');
  return isMainThread ? 'main thread' : 'worker';
}
