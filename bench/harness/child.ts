import { type ChildProcess, fork } from 'node:child_process';
import { fileURLToPath } from 'node:url';

const running = new Set<ChildProcess>();
process.once('exit', () => running.forEach((child) => child.kill('SIGKILL')));

/** A TypeScript file in a process of its own, which answers each message with one message. */
export class Child {
  readonly #process: ChildProcess;

  constructor(file: URL, { flags = [], env }: { flags?: string[]; env?: NodeJS.ProcessEnv } = {}) {
    // jiti costs memory, so it is left out where Node reads TypeScript by itself.
    const loader = 'typescript' in process.features && process.features.typescript ? [] : JITI;
    this.#process = fork(fileURLToPath(file), {
      execArgv: [...loader, ...flags],
      env,
      // Whatever it prints stays out of the Markdown.
      stdio: ['ignore', 2, 2, 'ipc'],
    });
    running.add(this.#process);
  }

  /** Gives `undefined`, and kills the process, if there is no answer within `limitMs`. */
  ask<Answer>(message: object, limitMs = 600_000): Promise<Answer | undefined> {
    const child = this.#process;
    return new Promise<Answer | undefined>((resolve, reject) => {
      const timer = setTimeout(() => (this.stop(), resolve(undefined)), limitMs);
      child.removeAllListeners('exit').once('exit', (code, signal) => {
        clearTimeout(timer);
        reject(new Error(`${child.spawnargs.at(-1)} ended with ${code ?? signal}.`));
      });
      child.once('message', (answer) => (clearTimeout(timer), resolve(answer as Answer)));
      child.send(message);
    });
  }

  stop(): void {
    running.delete(this.#process);
    this.#process.kill('SIGKILL');
  }
}

const JITI = ['--import', import.meta.resolve('jiti/register')];

/** The other side of `Child.ask`. */
export function answer<Message>(reply: (message: Message) => Promise<object>): void {
  process.on('message', async (message: Message) => process.send!(await reply(message)));
  process.on('disconnect', () => process.exit());
}
