import type { Script } from './script.ts';

/** The critical path: every call starts the moment the model has written it, and nothing else costs. */
export function floorOf({ firstTokenMs, turns }: Script): number {
  let end = 0;
  for (const calls of turns) {
    let written = end + firstTokenMs;
    for (const { size, decodeMs = 0 } of calls) {
      written += decodeMs;
      end = Math.max(end, written + Number(size));
    }
  }
  return end + firstTokenMs;
}
