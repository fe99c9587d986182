import type { JournalEntry, Message } from 'volley';
import type { Fact } from './ledger.ts';
import { innermost } from './scene.ts';
import { IN_ORDER, NEVER_RUN, REPEATABLE, type Step } from './script.ts';

export interface Evidence {
  facts: Fact[];
  entries: JournalEntry[];
  messages: Message[];
}

const only = <Type extends Fact['type']>(facts: Fact[], type: Type) =>
  facts.filter((fact): fact is Extract<Fact, { type: Type }> => fact.type === type);

export const resultsIn = (entries: JournalEntry[]) =>
  entries.map(innermost).flatMap((entry) => (entry.type === 'result' ? [entry.result] : []));

/** Every promise of a saved run that the evidence shows to be broken. */
export const violations = (evidence: Evidence) =>
  [repeats, losses, disorder, untruths, badHistories].flatMap((check) => [...check(evidence)]);

function* repeats({ facts }: Evidence) {
  for (const { tool, tag } of IN_ORDER) {
    const entries = only(facts, 'enter').filter((fact) => fact.tag === tag);
    const most = NEVER_RUN.includes(tag) ? 0 : REPEATABLE.includes(tool) ? Infinity : 1;
    if (entries.length > most) yield `repeated: ${tag} ran ${entries.length} times`;
    // A read may start for a response that is lost, and then belongs to another call.
    const ids = new Set(entries.map(({ runId, id }) => `${runId} ${id}`));
    if (tool !== 'read' && ids.size > 1) yield `repeated: ${tag} ran under two ids`;
  }
}

function* losses({ facts, entries }: Evidence) {
  const final = resultsIn(entries);
  for (const [index, fact] of facts.entries()) {
    if (fact.type !== 'killed') continue;
    for (const { id } of only(facts.slice(0, index), 'saved')) {
      if (!(id in fact.results)) yield `lost: ${id} was acknowledged, and is not in the file`;
    }
    for (const [id, saved] of Object.entries(fact.results)) {
      const last = final.findLast((result) => result.id === id);
      if (JSON.stringify(last) !== saved) yield `lost: the result of ${id} changed`;
      const again = only(facts.slice(index), 'enter').some((entered) => entered.id === id);
      if (again) yield `lost: ${id} had a result, and ran again`;
    }
  }
}

const detached = ({ tool }: Step) => tool === 'export' || tool === 'index';
const conflict = (a: Step, b: Step) =>
  a.key === b.key || ([a, b].some(({ tool }) => tool === 'shell') && ![a, b].some(detached));

function* disorder({ facts }: Evidence) {
  const tags = only(facts, 'effect').map(({ tag }) => tag);
  for (const [index, earlier] of IN_ORDER.entries()) {
    for (const later of IN_ORDER.slice(index + 1).filter((step) => conflict(earlier, step))) {
      if (tags.includes(later.tag) && tags.lastIndexOf(earlier.tag) > tags.indexOf(later.tag)) {
        yield `disorder: ${later.tag} came before ${earlier.tag}`;
      }
    }
  }
}

/** Each call has the status that its effects justify, and the model was told what it returned. */
function* untruths({ facts, entries }: Evidence) {
  const told = JSON.stringify(only(facts, 'request'));
  const killed = only(facts, 'killed').length > 0;
  const resultOf = (tag: string) =>
    resultsIn(entries).findLast(({ id }) => id.startsWith(`${tag}_`) || id.endsWith(`.${tag}`));
  for (const { tool, tag } of IN_ORDER) {
    const result = resultOf(tag);
    const effect = only(facts, 'effect').findLast((fact) => fact.tag === tag);
    const allowed = {
      ok: effect && result?.output === effect.output && told.includes(effect.output),
      interrupted: killed && !REPEATABLE.includes(tool) && !NEVER_RUN.includes(tag),
      denied: tag === 'refused',
      skipped:
        !effect && (tag === 'passed-over' || (tag === 'p2' && resultOf('p1')?.status !== 'ok')),
    }[result?.status as string];
    if (!allowed) yield `untrue: ${tag} ended as ${JSON.stringify(result)}`;
  }
}

function* badHistories({ facts, messages }: Evidence) {
  const requests = only(facts, 'request');
  for (const history of [messages, ...requests.map((request) => request.messages)]) {
    const seen = new Set<string>();
    let open: string[] = [];
    for (const { role, content } of [...history, { role: 'user', content: '' } as const]) {
      const answered = role === 'tool' ? content.map(({ id }) => id) : [];
      if (answered.join() !== open.join()) yield `history: ${open.join()} got ${answered.join()}`;
      const parts = role === 'assistant' && typeof content !== 'string' ? content : [];
      open = parts.flatMap((part) => (part.type === 'call' ? [part.id] : []));
      for (const id of open) if (seen.size === seen.add(id).size) yield `history: ${id} twice`;
    }
  }
  const final = JSON.stringify(messages);
  for (const request of requests.filter(({ agent }) => agent !== 'clerk')) {
    const sent = JSON.stringify(request.messages).slice(0, -1);
    if (!final.startsWith(sent)) yield 'history: what the model had seen was changed';
  }
}
