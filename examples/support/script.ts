// What lets the examples run without a key. With a real model you need none of it.
import type { Model } from 'volley';
import { type ScriptedCall, scriptedModel, type Turn } from 'volley/testing';

/** What a scripted model can read: the prompt, and each answer to its last calls. */
interface Seen {
  prompt: string;
  results: unknown[];
}

console.log('The model is scripted. The tools and their results are real.\n');

/** A model that gives these responses, one after the other, in every conversation. */
export function scripted(...turns: (Turn | ((seen: Seen) => Turn))[]): Model {
  return scriptedModel(({ turn, messages }) => {
    const response = turns[Math.min(turn, turns.length - 1)];
    if (typeof response !== 'function') return response;
    const prompt = messages.find((message) => message.role === 'user')?.content;
    const answers = messages.findLast((message) => message.role === 'tool')?.content ?? [];
    return response({
      prompt: typeof prompt === 'string' ? prompt : '',
      results: answers.map(({ content }) => {
        const { result, error } = JSON.parse(content) as { result?: unknown; error?: string };
        return error ?? result;
      }),
    });
  });
}

export const toolCall = (name: string, args: object = {}): ScriptedCall => ({
  name,
  arguments: args,
});
