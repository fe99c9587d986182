/** One call of the run. Its tag is unique, and calls on one key must land in the order below. */
export interface Step {
  tool: string;
  tag: string;
  key: string;
}

const steps = (...specs: string[]): Step[] =>
  specs.map((spec) => {
    const [tool, tag, key = ''] = spec.split(' ');
    return { tool, tag, key };
  });

export const PLAN = steps('append p1 a', 'set p2 b', 'read p3 a', 'append p4 b', 'pay p5 b');

/** Each agent's responses. When they run out, it answers. */
export const TURNS = {
  opener: [
    steps('append a1 a', 'set a2 a', 'read r1 a', 'append a3 a', 'append b1 b', 'set c1 c'),
    steps('export x1 x', 'index y1 y', 'pay b2 b', 'append b3 b', 'pay refused c', 'append a4 a'),
    steps('append c2 c', 'clerk sub', 'append k5 books', 'shell s1', 'set c3 c'),
    steps('append passed-over c', 'handoff over'),
  ],
  clerk: [steps('append k1 books', 'set k2 books'), steps('pay k3 books', 'append k4 books')],
  closer: [steps('append a5 a', 'plan plan', 'set b4 b'), steps('export z1 z', 'append a6 a')],
};

const unfold = (step: Step): Step[] => {
  if (step.tool === 'plan') return PLAN;
  if (step.tool === 'clerk') return TURNS.clerk.flat();
  return step.tool === 'handoff' ? [] : [step];
};

/** Every call to a real tool, in the order of a sequential run. */
export const IN_ORDER = [...TURNS.opener, ...TURNS.closer].flat().flatMap(unfold);

export const REPEATABLE = ['read', 'set', 'index'];
export const NEVER_RUN = ['refused', 'passed-over'];
