import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import { MessageChannel, receiveMessageOnPort, SHARE_ENV } from 'node:worker_threads';
import type { Piscina } from 'piscina';
import { CallError, messageOf } from '../calls/result.ts';
import { limit, type Limit } from '../scheduler/limit.ts';
import { unpackError } from './pack-error.ts';
import { Seats } from './seats.ts';
import type { Envelope, Outcome, Reply, ThreadTask } from './thread-task.ts';

/** Kept ready. Also the least size, so that a short call need not wait behind two long ones. */
const WARM_THREADS = 4;
const IDLE_MS = 30_000;
/** A module that never finishes loading must not keep the threads, or the process, for good. */
const LOAD_MS = 30_000;

interface RunOptions {
  signal?: AbortSignal | undefined;
  progress?: ((data: unknown) => void) | undefined;
}

/** Threads that start at first use, run one task each, and never keep an idle process alive. */
export class ThreadPool {
  /** Makes calls wait in the scheduler, where the wait is shown and no time-out runs. */
  readonly limit: Limit;
  readonly parallelism: number;
  readonly #size: number;
  // Piscina stops replacing threads once one has died while starting, and its queue can then hang.
  // It always finds a thread for a new task, so tasks queue here instead.
  readonly #seats: Seats;
  readonly #warmed = new Set<string>();
  #warming = false;
  #piscina: Promise<Piscina> | undefined;

  constructor(size = Math.max(availableParallelism(), WARM_THREADS)) {
    this.#size = size;
    this.#seats = new Seats(size);
    this.limit = limit({ name: 'threads', concurrency: size });
    this.parallelism = Math.min(size, availableParallelism());
  }

  /** Loads a module in the idle threads. What goes wrong is left for a real call to report. */
  warm(path: string): void {
    if (this.#warmed.has(path)) return;
    this.#warmed.add(path);
    if (this.#warming) return;
    this.#warming = true;
    const load = async (): Promise<void> => {
      await this.#start();
      this.#warming = false;
      const task: ThreadTask = { kind: 'load', paths: [...this.#warmed] };
      const idle = Math.min(this.#seats.free, WARM_THREADS);
      const run = (): Promise<unknown> => this.run(task, { signal: AbortSignal.timeout(LOAD_MS) });
      await Promise.all(Array.from({ length: idle }, run));
    };
    load().catch(() => {});
  }

  /** Settles only when the task is really over: after an abort, once its thread has ended. */
  async run(task: ThreadTask, { signal, progress }: RunOptions): Promise<unknown> {
    await this.#seats.take(signal);
    const { port1, port2 } = new MessageChannel();
    const unread = new Int32Array(new SharedArrayBuffer(4));
    let outcome: Outcome | undefined;
    const receive = (reply: Reply): void => {
      if (reply.kind !== 'progress') return void (outcome = reply);
      Atomics.sub(unread, 0, 1);
      Atomics.notify(unread, 0);
      progress?.(reply.data);
    };
    port1.on('message', receive);
    let failure: unknown;
    try {
      await dispatch(await this.#start(), { task, port: port2, unread }, signal);
    } catch (error) {
      failure = error;
      // The thread that takes this one's place is cold.
      if (task.kind !== 'load') this.#warmed.clear();
    }
    this.#seats.give();
    for (let last; (last = receiveMessageOnPort(port1));) receive(last.message as Reply);
    port1.close();
    // A task that finished just as it was stopped still has a true result.
    if (outcome?.kind === 'output') return outcome.output;
    throw outcome ? unpackError(outcome.error) : failure;
  }

  #start(): Promise<Piscina> {
    return (this.#piscina ??= startPiscina(this.#size));
  }
}

async function startPiscina(size: number): Promise<Piscina> {
  const { Piscina } = await import('piscina');
  // Loading it and starting threads each hold the event loop: keep the two apart.
  await setImmediate();
  const piscina = new Piscina({
    // Always the built file: Node 20 cannot start a thread from TypeScript.
    filename: createRequire(import.meta.url).resolve('#dist/node/thread-worker.js'),
    minThreads: Math.min(size, WARM_THREADS),
    maxThreads: size,
    idleTimeout: IDLE_MS,
    // With atomics, an idle thread sleeps through its own timers and output.
    atomics: 'disabled',
    // The parent's flags, such as --eval or a loader, can keep a thread from starting.
    execArgv: [],
    env: SHARE_ENV,
    recordTiming: false,
  });
  return piscina.on('error', (error) => {
    process.emitWarning(`An idle thread crashed, and was replaced: ${messageOf(error)}`);
  });
}

async function dispatch(piscina: Piscina, envelope: Envelope, signal?: AbortSignal): Promise<void> {
  signal?.throwIfAborted();
  const stop = new AbortController();
  let stopped: Promise<unknown> | undefined;
  // Piscina rejects at once, while the thread may still be inside a native call that writes.
  const onAbort = (): void => {
    const before = piscina.threads;
    stop.abort();
    const after = new Set(piscina.threads);
    stopped = before.find((thread) => !after.has(thread))?.terminate();
  };
  signal?.addEventListener('abort', onAbort);
  try {
    await piscina.run(envelope, { signal: stop.signal, transferList: [envelope.port] });
  } catch (cause) {
    await stopped;
    signal?.throwIfAborted();
    if (cause instanceof Error && cause.name === 'DataCloneError') {
      throw new TypeError(`The input cannot be sent to a thread: ${cause.message}`);
    }
    const message = `Its thread crashed (${messageOf(cause)}), so its effect is unknown.`;
    throw new CallError('interrupted', message, { cause });
  } finally {
    signal?.removeEventListener('abort', onAbort);
  }
}
