import { AsyncLocalStorage } from 'node:async_hooks';
import type { Hold } from './hold.ts';

/** The work that the current code runs inside. Whatever that code starts is nested in it. */
export interface Frame {
  readonly hold: Hold;
  readonly outer: Frame | undefined;
  /** The call, if the work is one. */
  readonly call?: unknown;
}

const storage = new AsyncLocalStorage<Frame>();

export const currentFrame = (): Frame | undefined => storage.getStore();

export const runInFrame = <Result>(frame: Frame, fn: () => Result): Result =>
  storage.run(frame, fn);

/** Innermost first. A timer or a server can carry a frame past its end, and is then on its own. */
export function liveFrames(innermost: Frame | undefined): Frame[] {
  const frames: Frame[] = [];
  for (let frame = innermost; frame; frame = frame.outer) {
    if (frame.hold.state !== 'ended') frames.push(frame);
  }
  return frames;
}
