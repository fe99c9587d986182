import { readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { answer } from '../harness/child.ts';
import { watchStalls } from '../harness/measure.ts';
import type { Converse, Runtime, Setup } from './runtime.ts';
import { effects, type ToolName, toolsFor } from './tools.ts';

export interface Start extends Omit<Setup, 'tools'> {
  runtime: string;
  tools: ToolName[];
  /** A scratch file for the `update` tool. */
  file: string;
}

export interface Heat {
  /** One conversation each, all at once unless `gapMs` spaces their starts. */
  prompts: string[];
  gapMs?: number;
  abortAfterMs?: number;
  watchLoop?: boolean;
}

export interface Ending {
  ms: number;
  answer?: string;
  error?: string;
  /** After an abort: the history that the caller got, as JSON. */
  history?: string;
}

export interface Outcome {
  endings: Ending[];
  ms: number;
  cpuMs: number;
  /** The peak of the process, since it started. */
  peakMB: number;
  stallMs?: number;
  /** How often `act` ran, and the lines that `update` left. */
  effects: number;
  lines: number;
}

let converse: Converse;
let file: string;

async function start(setup: Start): Promise<object> {
  file = setup.file;
  const { default: runtime } = (await import(setup.runtime)) as { default: Runtime };
  const all = toolsFor(file);
  const tools = setup.tools.map((name) => ({ name, ...all[name] }));
  converse = await runtime({ ...setup, tools });
  return {};
}

async function hold(prompt: string, { abortAfterMs }: Heat): Promise<Ending> {
  let history: unknown;
  const options = abortAfterMs
    ? { signal: abortIn(abortAfterMs), keep: (kept: unknown) => void (history = kept) }
    : {};
  const began = performance.now();
  const end = await converse(prompt, options).then(
    (text) => ({ answer: text }),
    (error) => ({ error: String(error) }),
  );
  return { ms: performance.now() - began, ...end, history: JSON.stringify(history) };
}

function abortIn(ms: number): AbortSignal {
  const controller = new AbortController();
  setTimeout(() => controller.abort(), ms);
  return controller.signal;
}

async function run(heat: Heat): Promise<Outcome> {
  writeFileSync(file, '');
  effects.count = 0;
  const longestStall = heat.watchLoop ? await watchStalls() : undefined;
  const [began, cpu] = [performance.now(), process.cpuUsage()];
  const endings = await Promise.all(
    heat.prompts.map(async (prompt, index) => {
      if (heat.gapMs) await sleep(index * heat.gapMs);
      return hold(prompt, heat);
    }),
  );
  const { user, system } = process.cpuUsage(cpu);
  return {
    endings,
    ms: performance.now() - began,
    cpuMs: (user + system) / 1000,
    peakMB: process.resourceUsage().maxRSS / 1024,
    stallMs: await longestStall?.(),
    effects: effects.count,
    lines: readFileSync(file, 'utf8').split('\n').length - 1,
  };
}

answer((message: Start | Heat) => ('runtime' in message ? start(message) : run(message)));
