export { fileKey } from './file-key.ts';
export { fileStore } from './file-store.ts';
export { inThread, type ThreadFunction } from './in-thread.ts';
export type { ThreadCall } from './thread-task.ts';
