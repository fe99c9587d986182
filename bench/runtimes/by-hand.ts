import { availableParallelism } from 'node:os';
import { Piscina } from 'piscina';
import type { RaceTool, Runtime } from '../race/runtime.ts';
import { bareLoop } from './bare-loop.ts';

function onThreads({ module, name }: RaceTool): RaceTool['execute'] {
  const threads = availableParallelism();
  const pool = new Piscina({ filename: module, name, minThreads: threads, maxThreads: threads });
  return (job) => pool.run(job);
}

function withMutex({ execute }: RaceTool): RaceTool['execute'] {
  let last = Promise.resolve('');
  return (job, call) => (last = last.then(() => execute(job, call)));
}

const tuned = (tool: RaceTool): RaceTool => ({
  ...tool,
  execute: tool.module ? onThreads(tool) : tool.writes ? withMutex(tool) : tool.execute,
});

/** `Promise.all`, with the threads and the mutex that a careful author would add. */
export default ((setup) =>
  bareLoop(
    { ...setup, tools: setup.tools.map(tuned) },
    { stream: true, parallel: true },
  )) satisfies Runtime;
