import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { violations } from '../../crash/violations.ts';
import { lacksRedis } from '../../support/redis.ts';
import { setStage, VICTIMS } from './stage.ts';

const POINTS = Number(process.env.VOLLEY_FLEET_KILL_POINTS ?? VICTIMS.length);
const SEED = Number(process.env.VOLLEY_KILL_SEED ?? 1);

describe.skipIf(lacksRedis())('kill -9 in a fleet of two workers', () => {
  let stage: Awaited<ReturnType<typeof setStage>>;
  const points = { agent: 0, runner: 0 };
  beforeAll(async () => {
    stage = await setStage();
    for (const host of ['agent', 'runner'] as const) {
      const calm = await stage.round(host);
      expect([calm.text, violations(calm)]).toEqual(['Done.', []]);
      points[host] = calm.points;
    }
  });
  afterAll(() => stage?.strike());

  // The victims take turns, at points that are spread over the whole run.
  const rounds = fc
    .sample(fc.noBias(fc.nat(999)), { seed: SEED, numRuns: POINTS })
    .map((offset, index) => ({
      index,
      victim: VICTIMS[index % VICTIMS.length],
      share: (index + offset / 1000) / POINTS,
    }));

  it.each(rounds)('breaks no promise at point $index ($victim)', async ({ victim, share }) => {
    // The number of turns varies with timing, so a run may be a few points shorter.
    const at = Math.floor(share * (victim === 'runner' ? points.runner - 3 : points.agent - 10));
    const evidence = await stage.round(victim, at);
    expect([evidence.text, violations(evidence)]).toEqual(['Done.', []]);
  });
});
