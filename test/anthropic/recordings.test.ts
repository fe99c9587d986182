import { describe, expect, test } from 'vitest';
import { anthropic } from 'volley/anthropic';
import { eventsIn, parsed, playRecording, prefixesOf } from '../contract/play-recording.ts';
import { lacksData } from '../support/needs.ts';
import { recordings, serveStreams } from '../support/recordings.ts';

const all = recordings('anthropic');
const modelAt = (baseURL: string) => anthropic('m', { baseURL, apiKey: 'none' });

async function replayOf(name: string) {
  const recording = all.find((candidate) => candidate.name === name)!;
  const { url, requests } = await serveStreams([recording.body]);
  const { agent, messages } = await playRecording(modelAt(url), recording);
  await agent.run(messages).catch(() => {});
  return { events: eventsIn(recording.body), replayed: requests[1].messages[1].content };
}

describe.skipIf(lacksData())('recordings of Anthropic', () => {
  test('all five are there', () => expect(all).toHaveLength(5));

  test.each(all)('$name gives its calls, however it is split', async (recording) => {
    const { calls, text, finish } = recording.expected;
    const { url } = await serveStreams([recording.body]);
    for (let round = 0; round < 5; round++) {
      const played = await playRecording(modelAt(url), recording);

      expect(played).toMatchObject({ calls, text, response: { finishReason: finish } });
      expect(played.ran).toEqual(finish === 'tool_use' ? parsed(calls) : []);
    }
  });

  test.each(all)('$name fails if it ends early, and runs no cut call', async (recording) => {
    const { calls, finish } = recording.expected;
    const whole = finish === 'tool_use' ? parsed(calls) : [];
    const prefixes = prefixesOf(recording.body);
    const { url } = await serveStreams(prefixes);
    for (const prefix of prefixes) {
      const { response, ran } = await playRecording(modelAt(url), recording);

      expect(response).toBeUndefined();
      expect(ran).toEqual(whole.slice(0, ran.length));
      if (!prefix.includes('"message_delta"')) expect(ran.length).toBeLessThan(calls.length);
    }
  });

  test('signed thinking goes back intact, before its call', async () => {
    const { events, replayed } = await replayOf('thinking-call');
    const joined = (field: string) => events.map(({ delta }) => delta?.[field] ?? '').join('');

    expect(joined('signature')).not.toBe('');
    expect(replayed[0]).toEqual({
      type: 'thinking',
      thinking: joined('thinking'),
      signature: joined('signature'),
    });
    expect(replayed.at(-1).type).toBe('tool_use');
  });

  test("the server's own tool goes back with its input and its result", async () => {
    const { events, replayed } = await replayOf('server-tool-then-call');
    const blocks = events.flatMap((event) => event.content_block ?? []);
    const find = (list: any[], type: RegExp) => list.find((block) => type.test(block.type));

    expect(replayed.map(({ type }: any) => type)).toEqual(blocks.map(({ type }) => type));
    expect(find(replayed, /_result$/)).toEqual(find(blocks, /_result$/));
    expect(find(replayed, /server_tool_use/).input).not.toEqual({});
  });
});
