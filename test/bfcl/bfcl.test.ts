import { describe, expect, onTestFinished, test } from 'vitest';
import { Agent, tool } from 'volley';
import { openai } from 'volley/openai';
import { loopbackServer } from 'volley/testing';
import { bfclCases, isRightAnswer, type BfclCall } from '../support/bfcl.ts';
import { lacksData } from '../support/needs.ts';

/** By case and call. In both, the ground truth breaks its own tool's schema. */
const REFUSED = {
  // It passes the text "data['sales']", a Python expression, as a list of numbers.
  'parallel_multiple_21 1': /x: .*"string".*Expected "array"/,
  // It sorts names of fruit with a tool that takes integers.
  'parallel_multiple_94 0': /elements\.0: .*"string".*Expected "integer"/,
};

describe.skipIf(lacksData())('BFCL', () => {
  test('all 400 cases run through an agent, with the ground truth as the model', async () => {
    const cases = bfclCases();
    const server = await loopbackServer({
      record: false,
      script({ body, turn }) {
        if (turn > 0) return 'Done.';
        const { tools, calls } = cases.find(({ id }) => id === body.model)!;
        // A model knows a tool only by the name that it is offered under.
        const offered = (body.tools as { name: string }[]).map(({ name }) => name);
        for (const name of offered) expect(name).toMatch(/^[A-Za-z_][\w-]{0,63}$/);
        return calls.map((call) => ({
          ...call,
          name: offered[tools.findIndex(({ name }) => name === call.name)]!,
        }));
      },
    });
    onTestFinished(server.close);

    const refused: Record<string, string> = {};
    let total = 0;
    for (const { id, prompt, tools, calls } of cases) {
      const ran = new Map<string, BfclCall>();
      const result = await new Agent({
        name: 'bfcl',
        model: openai(id, { baseURL: server.url, apiKey: 'none' }),
        tools: tools.map((definition) =>
          tool({
            ...definition,
            execute: (args: any, call) =>
              void ran.set(call.id, { name: definition.name, arguments: args }),
          }),
        ),
      }).run(prompt);

      expect(result.text, id).toBe('Done.');
      expect(result.calls.map(({ name }) => name)).toEqual(calls.map(({ name }) => name));
      for (const [index, { id: callId, status, error }] of result.calls.entries()) {
        expect(['ok', 'invalid'], id).toContain(status);
        expect(ran.get(callId), id).toEqual(status === 'ok' ? calls[index] : undefined);
        if (error) refused[`${id} ${index}`] = error;
      }
      total += calls.length;
    }
    expect([cases.length, total]).toEqual([400, 1147]);
    expect(refused).toEqual(
      Object.fromEntries(
        Object.entries(REFUSED).map(([call, why]) => [call, expect.stringMatching(why)]),
      ),
    );
  });

  test('the scorer takes the ground truth in any order, and nothing less or more', () => {
    for (const { id, calls, accepted } of bfclCases()) {
      const [first, ...rest] = calls as [BfclCall, ...BfclCall[]];
      const padded = { ...first, arguments: { ...first.arguments, stray: 1 } };
      expect(isRightAnswer(calls.toReversed(), accepted), id).toBe(true);
      expect(isRightAnswer(rest, accepted), id).toBe(false);
      expect(isRightAnswer([padded, ...rest], accepted), id).toBe(false);
    }
  });
});
