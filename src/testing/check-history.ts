/** One thing in a history, on any wire. */
export type Step = { type: 'user' | 'assistant' } | { type: 'call' | 'result'; id: unknown };

/** Counts the responses in a history, and finds the fault that a provider would refuse it for. */
export function checkHistory(steps: Iterable<Step>): { turn: number; fault?: string } {
  const unanswered = new Set<unknown>();
  let turn = 0;
  let inResponse = false;
  for (const step of steps) {
    const fromModel = step.type === 'assistant' || step.type === 'call';
    const begins = fromModel && !inResponse;
    inResponse = fromModel;
    if ((begins || step.type === 'user') && unanswered.size > 0) break;
    if (begins) turn++;
    if (step.type === 'call') {
      if (unanswered.has(step.id))
        return { turn, fault: `Two calls have the id ${show(step.id)}.` };
      unanswered.add(step.id);
    }
    if (step.type === 'result' && !unanswered.delete(step.id)) {
      return { turn, fault: `No tool call found for the result ${show(step.id)}.` };
    }
  }
  if (unanswered.size === 0) return { turn };
  const [id] = unanswered;
  return { turn, fault: `No result found for the tool call ${show(id)}.` };
}

const show = (id: unknown): string => JSON.stringify(id ?? null);
