import { Agent, run, RunState, tool, toolNamespace, webSearchTool } from '@openai/agents';
import { expect, test } from 'vitest';
import { inThread } from 'volley/node';
import { scheduleTools } from 'volley/openai-agents';
import { z } from 'zod';
import { flush, gate } from '../support/gate.ts';
import { modelCalling } from './agents-model.ts';

const parameters = z.object({ text: z.string() });
const make = (name, more) => tool({ name, description: name, parameters, ...more });
const call = (name, text = name) => [name, { text }];
const inOrder = (...names) => ({
  rules: Object.fromEntries(names.map((name) => [name, { writes: 'f' }])),
  graceMs: Infinity,
});
const agentWith = async (tools, ...turns) =>
  new Agent({ name: 'test', tools, model: await modelCalling(...turns) });
const outputsOf = ({ newItems }) =>
  newItems.filter(({ type }) => type === 'tool_call_output_item').map(({ output }) => output);
const play = async (tools, ...turns) =>
  outputsOf(await run(await agentWith(tools, ...turns), 'Go'));

function recorder() {
  const seen = [];
  return { seen, execute: ({ text }) => String(seen.push(text)) };
}

const slowGuardrail = {
  name: 'slow',
  run: () => flush().then(() => ({ behavior: { type: 'allow' } })),
};

test('errors and invalid arguments come out as they do without Volley', async () => {
  const execute = () => Promise.reject(new Error('No'));
  const errorFunction = (_run, error) => `Handled ${error.name}`;
  const tools = [make('plain', { execute }), make('handled', { execute, errorFunction })];
  const calls = [call('plain'), call('handled'), call('handled', 7), ['handled', '{']];
  const expected = await play(tools, calls);
  expect(expected[1]).toBe('Handled Error');
  expect(await play(scheduleTools(tools), calls)).toEqual(expected);
});

test('with `errorFunction: null`, a throw is retried and then ends the run', async () => {
  const error = new Error('No');
  let tries = 0;
  const edit = make('edit', {
    execute: () => (tries++, Promise.reject(error)),
    errorFunction: null,
  });
  const rules = { edit: { idempotent: true, retry: { attempts: 2, delayMs: 0 } } };
  const failure = await play(scheduleTools([edit], { rules }), [call('edit')]).catch((e) => e);
  expect(failure.error).toBe(error);
  expect(tries).toBe(2);
});

test("a tool with an output schema gets Volley's errors in its errorFunction", async () => {
  const edit = make('edit', {
    outputSchema: z.object({ status: z.string() }),
    execute: () => gate().opened,
    errorFunction: (_run, error) => ({ status: error.status }),
  });
  const tools = scheduleTools([edit], { rules: { edit: { timeoutMs: 1 } } });
  expect(await play(tools, [call('edit')])).toEqual([{ status: 'timeout' }]);
});

test("a thread's error is answered without its details, as the SDK answers any tool's", async () => {
  const execute = inThread(new URL('work.ts', import.meta.url), 'where');
  const tools = scheduleTools([make('edit', { execute: () => '' })], {
    rules: { edit: { execute } },
  });
  expect(await play(tools, [call('edit', 'throw')])).toEqual(['The tool ran and failed.']);
});

test("a call that passes the SDK's own timeout while it waits never starts", async () => {
  const { seen, execute } = recorder();
  const timedOut = gate();
  const timeoutErrorFunction = () => (timedOut.open(), 'Late');
  const tools = [
    make('slow', { execute: () => timedOut.opened.then(() => 'Done') }),
    make('edit', { execute, timeoutMs: 1, timeoutErrorFunction }),
  ];
  const scheduled = scheduleTools(tools, inOrder('slow', 'edit'));
  expect(await play(scheduled, [call('slow'), call('edit')])).toEqual(['Done', 'Late']);
  expect(seen).toEqual([]);
});

test('nothing waits for a call that a guardrail refuses', async () => {
  const { seen, execute } = recorder();
  const check = async ({ toolCall }) => {
    if (toolCall.callId !== 'c0') return { behavior: { type: 'allow' } };
    await flush();
    return { behavior: { type: 'rejectContent', message: 'Refused' } };
  };
  const edit = make('edit', { execute, inputGuardrails: [{ name: 'check', run: check }] });
  const tools = scheduleTools([edit], inOrder('edit'));
  expect(await play(tools, [call('edit', 'a'), call('edit', 'b')])).toEqual(['Refused', '1']);
  expect(seen).toEqual(['b']);
});

test('a slow approval policy sees validated arguments, and its call keeps its place', async () => {
  const { seen, execute } = recorder();
  const asked = [];
  const edit = make('edit', {
    execute,
    parameters: z.object({ text: z.string().toUpperCase() }),
    needsApproval: async (_run, { text }) => (
      asked.push(text),
      text === 'A' && (await flush()),
      false
    ),
  });
  await play(scheduleTools([edit], inOrder('edit')), [call('edit', 'a'), call('edit', 'b')]);
  expect(asked).toEqual(['A', 'B']);
  expect(seen).toEqual(['A', 'B']);
});

test("approved calls resume from a saved state in the model's order", async () => {
  const { seen, execute } = recorder();
  const tools = [
    make('slow', { execute, needsApproval: true, inputGuardrails: [slowGuardrail] }),
    make('edit', { execute, needsApproval: true }),
  ];
  const calls = [call('edit', 'refused'), call('slow'), call('edit')];
  const agent = await agentWith(scheduleTools(tools, inOrder('slow', 'edit')), calls);
  const state = await RunState.fromString(agent, (await run(agent, 'Go')).state.toString());
  const [refused, ...others] = state.getInterruptions();
  state.reject(refused);
  for (const item of others) state.approve(item);
  expect((await run(agent, state)).finalOutput).toBe('Done');
  expect(seen).toEqual(['slow', 'edit']);
});

test('calls that are approved for good keep their place among the others', async () => {
  const { seen, execute } = recorder();
  const tools = [make('edit', { execute, needsApproval: true }), make('read', { execute })];
  const agent = await agentWith(
    scheduleTools(tools, inOrder('edit', 'read')),
    [call('edit', 'first')],
    [call('read', 'a'), call('edit', 'b'), call('read', 'c')],
  );
  const { state, interruptions } = await run(agent, 'Go');
  state.approve(interruptions[0], { alwaysApprove: true });
  await run(agent, state);
  expect(seen).toEqual(['first', 'a', 'b', 'c']);
});

test("a sub-agent's calls borrow the keys of the call that runs it", async () => {
  const { seen, execute } = recorder();
  const inner = scheduleTools([make('edit', { execute })], inOrder('edit'));
  const helper = (await agentWith(inner, [call('edit')])).asTool({ toolName: 'helper' });
  const ask = ['helper', { input: 'Go' }];
  expect(await play(scheduleTools([helper], inOrder('helper')), [ask, ask])).toEqual([
    'Done',
    'Done',
  ]);
  expect(seen).toEqual(['edit', 'edit']);
});

test("nothing waits for another agent's call to a tool of the same name", async () => {
  const { seen, execute } = recorder();
  const edit = make('edit', { execute });
  const model = await modelCalling([call('edit', 'inner'), call('edit', 'inner')]);
  const other = new Agent({ name: 'other', model, tools: [edit] });
  const tools = scheduleTools([edit, other.asTool({ toolName: 'helper' })], inOrder('edit'));
  await play(tools, [['helper', { input: 'Go' }]], [call('edit', 'outer')]);
  expect(seen).toEqual(['inner', 'inner', 'outer']);
});

test('a state paused inside a sub-agent is restored, and its approved call runs', async () => {
  const { seen, execute } = recorder();
  const inner = scheduleTools([make('edit', { execute, needsApproval: true })], inOrder('edit'));
  const model = await modelCalling([call('edit')]);
  const helper = new Agent({ name: 'helper', model, tools: inner }).asTool({});
  const agent = await agentWith(scheduleTools([helper]), [['helper', { input: 'Go' }]]);
  const state = await RunState.fromString(agent, (await run(agent, 'Go')).state.toString());
  state.approve(state.getInterruptions()[0]);
  expect((await run(agent, state)).finalOutput).toBe('Done');
  expect(seen).toEqual(['edit']);
});

test('hosted tools, and agents without rules, are left as they are', async () => {
  const tools = [webSearchTool(), (await agentWith([])).asTool({ toolName: 'helper' })];
  const scheduled = scheduleTools(tools);
  expect(scheduled[0]).toBe(tools[0]);
  expect(scheduled[1]).toBe(tools[1]);
});

test('a disabled tool stays disabled', async () => {
  const tools = scheduleTools([make('edit', { execute: () => '', isEnabled: false })]);
  await expect(play(tools, [call('edit')])).rejects.toThrow(/edit not found/);
});

test('rules go by the qualified names of a list, and by the keys of an object', () => {
  const edit = make('edit_file', { execute: () => '' });
  const listed = toolNamespace({ name: 'files', description: 'Files', tools: [edit] });
  expect(() => scheduleTools(listed, inOrder('edit'))).toThrow('The choices are: files.edit_file.');
  expect(() => scheduleTools({ edit }, inOrder('edit_file'))).toThrow('The choices are: edit.');
  expect(() => scheduleTools([undefined])).toThrow('`tools[0]` is not a tool.');
});
