import { isMainThread } from 'node:worker_threads';

export const square = ({ n }: { n: number }) => ({ square: n * n, onThread: !isMainThread });
