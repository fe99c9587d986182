import type { ToolName } from './tools.ts';

export interface ScriptedCall {
  name: ToolName | 'unknown';
  size: number | string;
  /** How long the model takes to write it. */
  decodeMs?: number;
}

/** What the model does in one conversation: a response of calls for each turn, then an answer. */
export interface Script {
  firstTokenMs: number;
  turns: ScriptedCall[][];
  /** The first response hits the token limit inside its last call. */
  cut?: boolean;
}

export interface Reply {
  firstTokenMs: number;
  calls: { name: string; arguments: object; decodeMs: number }[];
  text: string;
  cut: boolean;
}

export const promptFor = (index: number): string => `script-${index}`;

/** The answer of a conversation in which the results of `count` calls came back. */
export const answerFor = (count: number): string => `Saw ${count} results.`;

export const copies = (count: number, call: ScriptedCall): ScriptedCall[] =>
  Array.from({ length: count }, () => call);

/** Finds its place from the text of the history alone, so it is the same on every wire. */
export function replyTo(history: string, scripts: Script[]): Reply {
  const { firstTokenMs, turns, cut = false } = scripts[Number(/script-(\d+)/.exec(history)?.[1])]!;
  const turn = turns.findIndex((_, index) => !history.includes(`turn${index}-`));
  const calls = (turns[turn] ?? []).map(({ name, size, decodeMs = 0 }, index) => ({
    name,
    arguments: { tag: `turn${turn}-${index}`, size },
    decodeMs,
  }));
  const text = turn < 0 ? answerFor(new Set(history.match(/done:turn\d+-\d+/g)).size) : '';
  return { firstTokenMs, calls, text, cut: cut && turn === 0 };
}
