import { repeat } from '../harness/measure.ts';
import { check, type Course, onCourse } from './course.ts';
import type { Outcome } from './entrant-process.ts';
import type { Entrant } from './entrants.ts';
import { promptFor } from './script.ts';

export interface FreshRace extends Course {
  entrants: Entrant[];
  /** How many conversations run the first script at once. */
  conversations: number;
  repeats: (entrant: Entrant) => number;
  /** An entrant that takes longer is stopped, and has no outcome. */
  limitMs: number;
}

/** A race for CPU and memory: every sample has a new process, and the machine to itself. */
export function freshRace(options: FreshRace): Promise<Map<Entrant, Outcome[]>> {
  const prompts = Array.from({ length: options.conversations }, () => promptFor(0));
  return onCourse(options, async (enter) => {
    const outcomes = new Map<Entrant, Outcome[]>();
    for (const entrant of options.entrants) {
      const samples = await repeat(options.repeats(entrant), async () => {
        const lane = await enter(entrant);
        const outcome = await lane.run({ prompts }, options.limitMs);
        lane.stop();
        if (outcome) check(entrant, outcome, options.scripts);
        return outcome ?? [];
      });
      outcomes.set(entrant, samples.flat());
    }
    return outcomes;
  });
}
