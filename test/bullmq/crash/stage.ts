import { fork } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import type { Message } from 'volley';
import { Fleet } from 'volley/bullmq';
import { type Fact, ledgerIn } from '../../crash/ledger.ts';
import { CONVERSATION as conversation } from '../../crash/scene.ts';
import type { Step } from '../../crash/script.ts';
import { resultsIn } from '../../crash/violations.ts';
import { startRedis } from '../../support/redis.ts';
import { pathTo, spawnWorker } from '../processes.ts';
import type { Doom } from './doom.ts';

/** A `runner` is the worker that has the run, when the whole run is a job. */
export const VICTIMS = ['worker', 'agent', 'redis', 'runner'] as const;
export type Victim = (typeof VICTIMS)[number];

type Answer = { text: string; messages: Message[] };

const JITI = pathTo('../../node_modules/jiti/lib/jiti-cli.mjs');

/** Redis, two workers and an agent's process, each started again when it is killed. */
export async function setStage() {
  const redis = await startRedis({ durable: true });
  const dir = mkdtempSync(join(tmpdir(), 'volley-'));
  const env = { REDIS_URL: redis.url, SCENE_DIR: dir };
  const fleet = new Fleet({ redis: redis.url, redisWaitMs: 30_000 });
  const client = new Redis(redis.url).on('error', () => {});
  const ledger = ledgerIn(dir);

  const member = pathTo('crash/member.ts');
  const newWorker = () => spawnWorker(['--tools', member, '--agent', member], env);
  const newAgent = () => {
    const path = pathTo('crash/agent-process.ts');
    const child = fork(JITI, [path], { execArgv: [], env: { ...process.env, ...env } });
    return { child, ready: once(child, 'message'), ended: once(child, 'exit') };
  };
  const workers = [newWorker(), newWorker()];
  let agent = newAgent();

  /** Gives nothing if the process is killed first. */
  async function playInProcess(): Promise<Answer | undefined> {
    const { child, ready, ended } = agent;
    await ready;
    child.send('play');
    const killed = ended.then(([code, signal]) => {
      if (signal !== 'SIGKILL') throw new Error(`The agent's process ended with ${code}.`);
      return [undefined];
    });
    return (await Promise.race([once(child, 'message'), killed]))[0];
  }

  async function playAsJob(): Promise<Answer> {
    let result = await fleet.run('opener', 'Go.', { conversation });
    while (result.status === 'paused') {
      const [{ id, arguments: args }] = result.pending;
      const decisions = { [id]: (args as Step).tag !== 'refused' };
      result = await fleet.resume('opener', { conversation, decisions });
    }
    return result;
  }

  /** Waits for the kill, replaces its victim, and notes what the journal had by then. */
  async function mourn(victim: Victim) {
    if (victim === 'redis') await once(redis.process, 'exit').then(redis.restart);
    else if (victim === 'agent') await agent.ended;
    else {
      const index = await Promise.race(workers.map(({ ended }, n) => ended.then(() => n)));
      const { signal, output } = await workers[index].ended;
      if (signal !== 'SIGKILL') throw new Error(`A worker ended by itself: ${output}`);
      workers[index] = newWorker();
    }
    const index = ledger.read().length;
    const saved = resultsIn(await fleet.store.read(conversation));
    // The others go on meanwhile, so a call that they began during the read does not count.
    const begun = ledger
      .read()
      .slice(index)
      .flatMap((fact) => (fact.type === 'enter' ? fact.id : []));
    const results = saved.flatMap((result) =>
      begun.includes(result.id) ? [] : [[result.id, JSON.stringify(result)]],
    );
    return { index, fact: { type: 'killed', results: Object.fromEntries(results) } as Fact };
  }

  async function reset(victim: Victim, at: number | undefined) {
    await Promise.all([agent, ...workers].map(({ ready }) => ready));
    await client.del(`volley:conversation:${conversation}`);
    for (const name of ['ledger', 'points', 'runners', 'fired']) {
      rmSync(join(dir, name), { force: true });
    }
    const both = workers.map(({ child }) => child);
    const doomed = { worker: both, runner: both, agent: [agent.child], redis: [redis.process] };
    const pids = at === undefined ? [] : doomed[victim].map(({ pid }) => pid!);
    const doom: Doom = { at: at ?? 0, pids, runner: victim === 'runner' };
    writeFileSync(join(dir, 'doom'), JSON.stringify(doom));
  }

  return {
    /** Plays the scene to its end, with a kill at point `at` or with none. */
    async round(victim: Victim, at?: number) {
      await reset(victim, at);
      const mourning = at === undefined ? undefined : mourn(victim);
      let answer = await (victim === 'runner' ? playAsJob() : playInProcess());
      if (mourning && !existsSync(join(dir, 'fired'))) throw new Error(`No point ${at} came.`);
      const kill = await mourning;
      if (kill && victim === 'agent') agent = newAgent();
      answer ??= (await playInProcess())!;
      const facts = ledger.read();
      if (kill) facts.splice(kill.index, 0, kill.fact);
      const entries = await fleet.store.read(conversation);
      return { ...answer, facts, entries, points: statSync(join(dir, 'points')).size };
    },

    async strike() {
      for (const { child } of [agent, ...workers]) child.kill('SIGKILL');
      await Promise.all([agent, ...workers].map(({ ended }) => ended));
      client.disconnect();
      await fleet.close();
      await redis.stop();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
