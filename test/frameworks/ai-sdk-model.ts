import { convertArrayToReadableStream, MockLanguageModelV3 } from 'ai/test';

const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };

/** Answers its first request with `calls`, whose ids are c0, c1…, and later ones in text. */
export function modelCalling(calls: [name: string, input: unknown][], finish = 'tool-calls') {
  let asked = 0;
  const next = () => {
    const content = (asked++ === 0 ? calls : []).map(([toolName, input], index) => ({
      type: 'tool-call',
      toolCallId: `c${index}`,
      toolName,
      input: typeof input === 'string' ? input : JSON.stringify(input),
    }));
    return { content, usage, finishReason: { unified: content.length > 0 ? finish : 'stop' } };
  };
  return new MockLanguageModelV3({
    doGenerate: async () => ({ ...next(), warnings: [] }),
    doStream: async () => {
      const { content, ...end } = next();
      return { stream: convertArrayToReadableStream([...content, { type: 'finish', ...end }]) };
    },
  });
}
