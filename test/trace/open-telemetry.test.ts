import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import {
  InMemorySpanExporter,
  NodeTracerProvider,
  type ReadableSpan,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-node';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { Agent, type AgentOptions, runCalls, tool } from 'volley';
import { scriptedModel, type Turn } from 'volley/testing';
import { openTelemetry } from 'volley/trace';
import { gate } from '../support/gate.ts';

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
beforeEach(() => exporter.reset());

const tracer = trace.getTracer('app');
const spans = () => exporter.getFinishedSpans();
const named = (name: string) => spans().find((span) => span.name === name)!;

function lineage(span: ReadableSpan): string {
  const parent = spans().find(
    (other) => other.spanContext().spanId === span.parentSpanContext?.spanId,
  );
  return parent ? `${lineage(parent)} > ${span.name}` : span.name;
}
const lineages = () => spans().map(lineage).sort();

const agentOf = (name: string, script: Turn[], options: Partial<AgentOptions> = {}) =>
  new Agent({ name, model: scriptedModel(script), onWarning() {}, ...options });
const echo = tool<any>({
  name: 'echo',
  writes: ({ text }) => text,
  execute: ({ text }) => ({ text }),
});
const fail = tool({ name: 'fail', execute: () => Promise.reject(new Error('secret error')) });
const say = { name: 'echo', arguments: { text: 'secret' } };

test('spans nest by ownership when sub-agents interleave and share call ids', async () => {
  const telemetry = await openTelemetry();
  const started = { a: gate(), b: gate() };
  const sub = (name: 'a' | 'b') => {
    const work = tool({
      name: `work_${name}`,
      execute: async () => {
        started[name].open();
        await Promise.all([started.a.opened, started.b.opened]);
        tracer.startSpan(`query ${name}`).end();
      },
    });
    const tools = [telemetry.activate(work)];
    return agentOf(name, [[{ name: work.name }], 'Done.'], { tools }).asTool();
  };
  const calls = ['a', 'b'].map((name) => ({ name, arguments: { input: 'Go.' } }));
  const main = agentOf('main', [calls, 'Done.'], {
    tools: [sub('a'), telemetry.activate(sub('b'))],
  });
  await tracer.startActiveSpan('request', async (span) => {
    await main.run('Go.', { onEvent: telemetry.record });
    span.end();
  });

  const within = (name: string) =>
    `request > invoke_agent main > execute_tool ${name} > invoke_agent ${name}`;
  expect(lineages().filter((line) => /query|chat/.test(line))).toEqual([
    ...Array(2).fill('request > invoke_agent main > chat scripted'),
    ...['a', 'b'].flatMap((name) => [
      ...Array(2).fill(`${within(name)} > chat scripted`),
      `${within(name)} > execute_tool work_${name} > query ${name}`,
    ]),
  ]);
});

test('plan steps and a runCalls inside a tool nest too', async () => {
  const { record } = await openTelemetry();
  const fan = tool({
    name: 'fan',
    execute: async () => (await runCalls([echo], [{ id: 'x', ...say }])).length,
  });
  const plan = { name: 'plan', arguments: { steps: [{ id: 's', tool: 'fan', arguments: {} }] } };
  await agentOf('main', [[plan], 'Done.'], { tools: [fan], plans: true }).run('Go.', {
    onEvent: record,
  });
  expect(lineages().filter((line) => line.includes('plan'))).toEqual([
    'invoke_agent main > execute_tool plan',
    'invoke_agent main > execute_tool plan > execute_tool fan',
    'invoke_agent main > execute_tool plan > execute_tool fan > execute_tool echo',
  ]);
});

test('spans follow the conventions, and hold no content unless asked', async () => {
  const { record } = await openTelemetry();
  const usage = { inputTokens: 30, cachedInputTokens: 10, outputTokens: 5 };
  const script = [
    { calls: [say, say, { name: 'fail' }], usage },
    { text: 'secret answer', usage },
  ];
  await agentOf('main', script, { tools: [echo, fail] }).run('secret question', {
    onEvent: record,
  });

  expect(named('chat scripted').kind).toBe(SpanKind.CLIENT);
  expect(named('chat scripted').attributes).toMatchObject({
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': 'scripted',
    'gen_ai.request.model': 'scripted',
    'gen_ai.usage.input_tokens': 30,
    'gen_ai.usage.cache_read.input_tokens': 10,
  });
  expect(named('invoke_agent main').attributes).toMatchObject({
    'gen_ai.agent.name': 'main',
    'gen_ai.usage.output_tokens': 10,
  });
  expect(named('execute_tool fail')).toMatchObject({
    kind: SpanKind.INTERNAL,
    status: { code: SpanStatusCode.ERROR },
    attributes: {
      'gen_ai.tool.name': 'fail',
      'gen_ai.tool.call.id': 'call_0_2',
      'error.type': 'error',
    },
  });
  const events = spans().flatMap((span) => span.events);
  expect(events).toContainEqual(
    expect.objectContaining({ attributes: { kind: 'key', call: 'call_0_0' } }),
  );
  const exported = spans().map(({ name, attributes, status }) => [name, attributes, status]);
  expect(JSON.stringify([exported, events])).not.toContain('secret');
});

test('content is written in the shapes of the conventions', async () => {
  const { record } = await openTelemetry({ content: true });
  await agentOf('main', [[say, { name: 'fail' }], 'Done.'], { tools: [echo, fail] }).run('Go.', {
    onEvent: record,
  });
  const { attributes } = spans().findLast(({ name }) => name === 'chat scripted')!;
  const id = 'call_0_0';
  expect(JSON.parse(attributes['gen_ai.input.messages'] as string)).toMatchObject([
    { role: 'user', parts: [{ type: 'text', content: 'Go.' }] },
    { role: 'assistant', parts: [{ type: 'tool_call', id, ...say }, {}] },
    {
      role: 'tool',
      parts: [{ type: 'tool_call_response', id, response: { result: say.arguments } }, {}],
    },
  ]);
  expect(JSON.parse(attributes['gen_ai.output.messages'] as string)).toEqual([
    { role: 'assistant', parts: [{ type: 'text', content: 'Done.' }], finish_reason: 'stop' },
  ]);
  expect(named('execute_tool echo').attributes).toMatchObject({
    'gen_ai.tool.call.arguments': '{"text":"secret"}',
    'gen_ai.tool.call.result': '{"text":"secret"}',
  });
  expect(named('execute_tool fail').status.message).toBe('secret error');
});

test('every span ends when a run pauses, retries or fails', async () => {
  let open = 0;
  const counter = {
    onStart: () => open++,
    onEnd: () => open--,
    forceFlush: async () => {},
    shutdown: async () => {},
  };
  const spanProcessors = [counter, new SimpleSpanProcessor(exporter)];
  const { record } = await openTelemetry({
    tracerProvider: new NodeTracerProvider({ spanProcessors }),
  });
  const steps = [1, 2, 3].map((id) => ({ id, tool: 'echo', arguments: say.arguments }));
  const cutPlan = { calls: [{ name: 'plan', arguments: { steps } }], cut: true };
  const agent = agentOf('main', [[{ name: 'pay' }], { ...cutPlan, finish: 'drop' }, cutPlan], {
    tools: [echo, tool({ name: 'pay', needsApproval: true, execute: () => 'Paid.' })],
    plans: true,
    modelRetry: { delayMs: 0 },
    onEvent: record,
  });
  const { state } = await agent.run('Go.');
  expect([open, named('execute_tool pay').attributes['volley.status']]).toEqual([0, 'paused']);
  await expect(agent.resume(state!, { decisions: { call_0_0: true } })).rejects.toThrow(
    'ended early',
  );
  expect(open).toBe(0);
  const failures = spans().map(
    ({ name, attributes }) => `${name}: ${String(attributes['error.type'])}`,
  );
  expect(failures).toContain('chat scripted: stream');
  expect(failures.filter((line) => line === 'execute_tool plan: skipped')).toHaveLength(2);
  expect(failures.at(-1)).toBe('invoke_agent main: incomplete_response');
});

test('volley/trace works where @opentelemetry/api is not installed', () => {
  const root = mkdtempSync(join(tmpdir(), 'volley-trace-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const copy = join(root, 'node_modules/volley');
  mkdirSync(copy, { recursive: true });
  for (const name of ['package.json', 'dist']) {
    cpSync(new URL(`../../${name}`, import.meta.url), join(copy, name), { recursive: true });
  }
  const program = `import { Trace, openTelemetry } from 'volley/trace';
    console.log(new Trace().html().slice(0, 15), await openTelemetry().catch((e) => e.message));`;
  const printed = execFileSync(process.execPath, ['--input-type=module', '-e', program], {
    cwd: root,
  });
  expect(String(printed)).toMatch(/^<!doctype html> .*npm install @opentelemetry\/api/);
});
