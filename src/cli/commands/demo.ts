import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { RunEvent } from '../../agent/events.ts';
import { openai } from '../../openai/index.ts';
import { loopbackServer } from '../../testing/loopback-server.ts';
import { CONTENDERS } from '../demo/contenders.ts';
import { CALLS, readTodo, resetTodo, toolsIn, warmThreads } from '../demo/scenario.ts';
import { keptIn, type Lap, Stage } from '../demo/stage.ts';
import { Interrupted, interruptible } from '../interruptible.ts';
import { Job } from '../job.ts';
import { printableJson } from '../terminal/printable.ts';
import { Timeline } from '../view/timeline.ts';

export default function demo(flags: { json?: boolean; trace?: string }): Promise<void> {
  return Job.use(flags, async (job) => {
    const stage = flags.json ? undefined : new Stage(job.screen);
    stage?.introduce();
    const folder = await mkdtemp(join(tmpdir(), 'volley-demo-'));
    const server = await loopbackServer({
      firstTokenMs: 250,
      decodeMs: 100,
      script: ({ turn, body }) => {
        if (body.model === 'warm-up') return { text: 'Ready.', firstTokenMs: 0, decodeMs: 0 };
        return turn === 0 ? CALLS : { text: 'All done.', decodeMs: 50 };
      },
    });
    try {
      const laps = await interruptible((signal) =>
        race({ job, stage, folder, url: server.url, signal }).catch((error: unknown) => {
          throw signal.aborted ? new Interrupted('Stopped.') : error;
        }),
      );
      stage?.conclude(laps);
      if (flags.json) job.screen.answer(printableJson(laps.map(measuresOf), 2));
    } finally {
      await server.close();
      await rm(folder, { recursive: true, force: true, maxRetries: 3 });
    }
  });
}

interface Setup {
  job: Job;
  stage: Stage | undefined;
  folder: string;
  url: string;
  signal: AbortSignal;
}

async function race({ job, stage, folder, url, signal }: Setup): Promise<Lap[]> {
  const connection = { baseURL: url, apiKey: 'none' };
  const messages = [{ role: 'user', content: 'Hello' }] as const;
  const hello = { instructions: undefined, messages, tools: [], signal };
  await Promise.all([warmThreads(), openai('warm-up', connection).respond(hello, () => {})]);

  const model = openai('scripted model', connection);
  const laps: Lap[] = [];
  for (const contender of CONTENDERS) {
    await resetTodo(folder);
    const timeline = new Timeline();
    const draw = (event: RunEvent): void => void timeline.record(event);
    const traced = contender.name === 'Volley' ? job.options(draw).onEvent : undefined;
    stage?.begin(contender, timeline);
    const began = performance.now();
    await contender.run({ model, tools: toolsIn(folder), signal, onEvent: traced ?? draw });
    const ms = performance.now() - began;
    const lap = { name: contender.name, ms, todo: await readTodo(folder) };
    stage?.end(lap, timeline);
    laps.push(lap);
  }
  return laps;
}

const measuresOf = (lap: Lap): object => ({
  name: lap.name,
  ms: Math.round(lap.ms),
  edits: lap.todo.length,
  editsKept: keptIn(lap),
});
