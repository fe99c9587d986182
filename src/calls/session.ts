import { now } from '../scheduler/clock.ts';
import { deferred } from '../scheduler/deferred.ts';
import { currentFrame, liveFrames } from '../scheduler/frame.ts';
import { KeyQueue } from '../scheduler/key-queue.ts';
import { Lane } from '../scheduler/lane.ts';
import { onAbort } from '../scheduler/on-abort.ts';
import { tableOf } from '../scheduler/scheduler.ts';
import type { Table } from '../scheduler/table.ts';
import { Batch, type BatchOptions } from './batch.ts';
import type { Call } from './call.ts';
import type { CallEventBody } from './events.ts';
import { messageOf } from './result.ts';
import { type Layers, type Settings, settingsOf } from './settings.ts';
import type { Toolbox } from './toolbox.ts';

/** One run: what its batches share. A session opened inside a tool is nested in that call. */
export class Session {
  readonly runId: string;
  settings: Settings;
  readonly table: Table;
  readonly frame = currentFrame();
  /** The calls that it runs inside, innermost first. */
  readonly enclosing = liveFrames(this.frame).flatMap(
    ({ call }) => (call as Call | undefined) ?? [],
  );
  readonly lane = new Lane<Call>();
  /** Calls that are left for `resume`, and hold back the later ones that they conflict with. */
  readonly paused = new KeyQueue<Call>();
  /** The `dedupe` calls that are executing, by tool and arguments. */
  readonly executing = new Map<string, Call>();
  /** Calls that have not really ended. */
  readonly #live = new Set<Call>();
  readonly #controller = new AbortController();
  readonly #settled = deferred();
  readonly #unlisten: (() => void)[];
  #closed = false;

  constructor(options: Layers | Layers[number], runId: string = crypto.randomUUID()) {
    const layers = [options].flat();
    const [parent] = this.enclosing;
    this.runId = runId;
    this.settings = settingsOf(layers, parent?.settings);
    this.table = tableOf(this.settings.scheduler);
    if (this.enclosing.length > this.settings.maxDepth) {
      throw new RangeError(
        `Runs may nest ${this.settings.maxDepth} deep (\`maxDepth\`). Do this work directly.`,
      );
    }
    this.#unlisten = [...layers, parent?.attempt]
      .map((source) => source?.signal)
      .map((signal) => onAbort(signal, () => this.abort(signal?.reason)));
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Resolves once the session is closed and every call has really ended. */
  get settled(): Promise<void> {
    return this.#settled.promise;
  }

  /** Changes the options of later calls. Its keys and limits stay where they are. */
  configure(layers: Layers): void {
    const { scheduler } = this.settings;
    this.settings = settingsOf([...layers, { scheduler }], this.enclosing[0]?.settings);
  }

  batch(toolbox: Toolbox, options: BatchOptions = {}): Batch {
    return new Batch(this, toolbox, options);
  }

  abort(reason: unknown): void {
    if (this.signal.aborted) return;
    this.#controller.abort(reason);
    for (const call of this.#live) call.abort();
  }

  close(): void {
    this.#closed = true;
    for (const unlisten of this.#unlisten) unlisten();
    if (this.#live.size === 0) this.#settled.resolve();
  }

  onCall(call: Call): void {
    this.#live.add(call);
    if (this.signal.aborted) call.abort();
  }

  onCallEnd(call: Call): void {
    this.#live.delete(call);
    if (this.#closed && this.#live.size === 0) this.#settled.resolve();
  }

  emit<Body extends { type: string } = CallEventBody>(body: NoInfer<Body>): void {
    const { onEvent } = this.settings;
    if (onEvent.length === 0) return;
    const event = Object.assign(body, { runId: this.runId, at: now() });
    const warn = (error: unknown): void => this.warn(`\`onEvent\` threw: ${messageOf(error)}`);
    for (const listener of onEvent) {
      try {
        const returned: unknown = listener(event as never);
        if (returned instanceof Promise) returned.catch(warn);
      } catch (error) {
        warn(error);
      }
    }
  }

  warn(message: string): void {
    try {
      this.settings.onWarning(`Volley: ${message}`);
    } catch {
      // A warning must not cost a call its result, and there is nobody left to tell.
    }
  }
}
