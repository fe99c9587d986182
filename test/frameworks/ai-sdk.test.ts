import { AsyncLocalStorage } from 'node:async_hooks';
import * as v6 from 'ai';
import * as v7 from 'ai-v7';
import { describe, expect, test } from 'vitest';
import { scheduleTools } from 'volley/ai-sdk';
import { z } from 'zod';
import { flush, gate } from '../support/gate.ts';
import { modelCalling } from './ai-sdk-model.ts';

const inputSchema = z.object({ text: z.string() });
const calls = (...texts: string[]) => texts.map((text) => ['edit', { text }]);
const inOrder = { rules: { edit: { writes: 'f' } }, graceMs: Infinity };

describe.each([
  ['ai 6', v6],
  ['ai 7', v7],
])('%s', (_name, sdk) => {
  async function streamed(edit, options, texts = ['a']) {
    const tools = scheduleTools({ edit: { inputSchema, ...edit } }, options);
    const run = sdk.streamText({ model: modelCalling(calls(...texts)), prompt: 'Go', tools });
    const seen = [];
    for await (const { type, output, error, preliminary } of run.fullStream) {
      if (type === 'tool-result') seen.push(preliminary ? `${output}…` : output);
      if (type === 'tool-error') seen.push(error);
    }
    return seen;
  }

  async function* steps({ text }) {
    yield `${text}1`;
    await flush();
    yield `${text}2`;
  }

  test('a generator streams its results, and holds its keys until it ends', async () => {
    const seen = await streamed({ execute: steps }, inOrder, ['a', 'b']);
    expect(seen.filter((text) => text.endsWith('…'))).toEqual(['a1…', 'a2…', 'b1…', 'b2…']);
    expect(seen.filter((text) => !text.endsWith('…'))).toEqual(['a2', 'b2']);
  });

  test('a result is streamed while the tool still runs', async () => {
    const read = gate();
    async function* execute() {
      yield 'first';
      await read.opened;
    }
    const tools = scheduleTools({ edit: { inputSchema, execute } });
    const run = sdk.streamText({ model: modelCalling(calls('a')), prompt: 'Go', tools });
    for await (const { preliminary } of run.fullStream) if (preliminary) read.open();
    expect(await run.toolResults).toMatchObject([{ output: 'first' }]);
  });

  test('a function that returns an iterable streams if it is declared to', async () => {
    const edit = { execute: (input) => steps(input) };
    expect(await streamed(edit, {})).toEqual(['a2']);
    const declared = { rules: { edit: { streams: true } } };
    expect(await streamed(edit, declared)).toEqual(['a1…', 'a2…', 'a2']);
  });

  test('the very error that a tool throws comes out, after what it had streamed', async () => {
    const error = new RangeError('No');
    async function* execute() {
      yield 'a';
      throw error;
    }
    const [first, thrown] = await streamed({ execute }, {});
    expect(first).toBe('a…');
    expect(thrown).toBe(error);
    expect((await streamed({ execute: () => Promise.reject(error) }, {}))[0]).toBe(error);
  });

  test("an error of Volley's own has the call's status", async () => {
    const options = { rules: { edit: { timeoutMs: 1 } } };
    const [error] = await streamed({ execute: () => gate().opened }, options);
    expect(error).toMatchObject({ status: 'timeout', cause: { name: 'TimeoutError' } });
  });

  test('an idempotent tool is retried', async () => {
    let tries = 0;
    const execute = () => (++tries < 3 ? Promise.reject(new Error('Busy')) : tries);
    const rules = { edit: { idempotent: true, retry: { attempts: 3, delayMs: 0 } } };
    expect(await streamed({ execute }, { rules })).toEqual([3]);
  });

  test("a tool's own hook and `this` are kept", async () => {
    const seen = [];
    const edit = {
      description: 'Edits',
      onInputAvailable: ({ input }) => seen.push(input),
      execute() {
        return this.description;
      },
    };
    expect(await streamed(edit, {})).toEqual(['Edits']);
    expect(seen).toEqual([{ text: 'a' }]);
  });

  test.each(['generateText', 'streamText'])(
    "%s runs approved calls in the model's order, whatever the order of the answers",
    async (method) => {
      const seen = [];
      const edit = { inputSchema, needsApproval: true, execute: ({ text }) => seen.push(text) };
      const tools = scheduleTools({ edit }, inOrder);
      const model = modelCalling(calls('a', 'refused', 'b', 'c'));
      const prompt = { role: 'user', content: 'Go' };
      const paused = await sdk.generateText({ model, tools, messages: [prompt] });
      const answers = paused.content
        .filter(({ type }) => type === 'tool-approval-request')
        .map(({ approvalId, toolCall }) => ({
          type: 'tool-approval-response',
          approvalId,
          approved: toolCall.input.text !== 'refused',
        }));
      const last = { role: 'tool', content: answers.reverse() };
      const messages = [prompt, ...paused.response.messages, last];
      await (
        await sdk[method]({ model, tools, messages })
      ).content;
      expect(seen).toEqual(['a', 'b', 'c']);
    },
  );

  test('the calls of a cut response hold nothing', async () => {
    const seen = [];
    const edit = { inputSchema, execute: ({ text }) => seen.push(text) };
    const tools = scheduleTools({ edit }, inOrder);
    await sdk.generateText({ model: modelCalling(calls('cut'), 'length'), prompt: 'Go', tools });
    await sdk.generateText({ model: modelCalling(calls('whole')), prompt: 'Go', tools });
    expect(seen).toEqual(['whole']);
  });

  test('a tool may execute another of the same set', async () => {
    const tools = scheduleTools(
      {
        inner: { inputSchema, execute: () => 'inner' },
        edit: { inputSchema, execute: (input, call) => tools.inner.execute(input, call) },
      },
      { rules: { edit: { writes: 'f' }, inner: { writes: 'f' } } },
    );
    const run = await sdk.generateText({ model: modelCalling(calls('a')), prompt: 'Go', tools });
    expect(run.toolResults).toMatchObject([{ output: 'inner' }]);
  });
});

describe('ai 7', () => {
  test.each(['denied', 'user-approval'])(
    'a call that `toolApproval` marks %s, unseen by the tool, is given up on',
    async (status) => {
      const seen = [];
      const edit = { inputSchema, execute: ({ text }) => seen.push(text) };
      await v7.generateText({
        model: modelCalling(calls('a', 'b')),
        prompt: 'Go',
        tools: scheduleTools({ edit }, { ...inOrder, graceMs: 5 }),
        toolApproval: { edit: ({ text }) => (text === 'a' ? status : undefined) },
      });
      expect(seen).toEqual(['b']);
    },
  );

  test.each([1, 2])(
    '`toolCallConcurrency` of %i does not deadlock',
    async (toolCallConcurrency) => {
      const seen = [];
      const edit = { inputSchema, execute: ({ text }) => flush().then(() => seen.push(text)) };
      const tools = scheduleTools({ edit }, inOrder);
      const model = modelCalling(calls('a', 'b', 'c', 'd'));
      await v7.generateText({ model, prompt: 'Go', tools, toolCallConcurrency });
      expect(seen).toEqual(['a', 'b', 'c', 'd']);
    },
  );

  test('a call that was overtaken still runs in its own telemetry context', async () => {
    const span = new AsyncLocalStorage();
    const executeTool = async ({ toolCallId, execute }) => {
      if (toolCallId === 'c0') await flush();
      return span.run(toolCallId, execute);
    };
    const run = await v7.generateText({
      model: modelCalling(calls('a', 'b')),
      prompt: 'Go',
      tools: scheduleTools({ edit: { inputSchema, execute: () => span.getStore() } }, inOrder),
      telemetry: { integrations: [{ executeTool }] },
    });
    expect(run.toolResults.map(({ output }) => output)).toEqual(['c0', 'c1']);
  });
});

describe('scheduleTools', () => {
  const edit = Object.freeze({ inputSchema, execute: () => 'ok' });

  test('leaves a tool without `execute` as it is', () => {
    const ask = { inputSchema };
    expect(scheduleTools({ edit, ask }).ask).toBe(ask);
  });

  test.each([
    [{ rules: { edti: {} } }, '`rules` cannot have "edti". The choices are: edit.'],
    [{ rules: { edit: { write: 'f' } } }, '`rules.edit` cannot have "write"'],
    [{ rules: { edit: true } }, '`rules.edit` must be an object, got true.'],
    [{ edit: { writes: 'f' } }, '`options` cannot have "edit"'],
    [{ rules: { edit: { readOnly: true, writes: 'f' } } }, 'Tool "edit": a `readOnly` tool'],
    [{ rules: { edit: { execute: './work.ts' } } }, '`rules.edit.execute` must be a function.'],
    [{ maxParallelCalls: 0 }, '`maxParallelCalls`'],
  ])('refuses %j', (options, message) => {
    expect(() => scheduleTools({ edit }, options)).toThrow(message);
  });

  test('refuses a list', () => {
    expect(() => scheduleTools([edit])).toThrow('`tools` must be an object');
  });
});
