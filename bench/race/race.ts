import { setTimeout as sleep } from 'node:timers/promises';
import { repeat } from '../harness/measure.ts';
import { check, type Course, type Lane, onCourse } from './course.ts';
import type { Heat, Outcome } from './entrant-process.ts';
import type { Entrant } from './entrants.ts';
import { promptFor } from './script.ts';

export interface Race extends Course {
  entrants: Entrant[];
  repeats: number;
  heat?: Partial<Heat>;
  /**
   * For work that mostly sleeps: entrants start this far apart and overlap, once all are warm.
   * Without it each has the machine to itself.
   */
  staggerMs?: number;
}

/** Runs every script on every entrant, and gives each one's checked outcomes. */
export function race(options: Race): Promise<Map<Entrant, Outcome[]>> {
  const { entrants, scripts, staggerMs } = options;
  const heat = { prompts: scripts.map((_, index) => promptFor(index)), ...options.heat };
  return onCourse(options, async (enter) => {
    const outcomes = new Map(entrants.map((entrant) => [entrant, [] as Outcome[]]));
    const runHeat = async (entrant: Entrant, lane: Lane) => {
      const outcome = (await lane.run(heat))!;
      check(entrant, outcome, scripts);
      outcomes.get(entrant)!.push(outcome);
    };
    if (staggerMs === undefined) {
      for (const entrant of entrants) {
        const lane = await enter(entrant);
        await repeat(options.repeats, () => runHeat(entrant, lane));
        lane.stop();
      }
    } else {
      const lanes = await Promise.all(entrants.map(enter));
      const start = (lane: Lane, index: number) =>
        sleep(index * staggerMs).then(() => runHeat(entrants[index]!, lane));
      await repeat(options.repeats, () => Promise.all(lanes.map(start)));
    }
    return outcomes;
  });
}
