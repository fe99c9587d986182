import * as agents from '@openai/agents';
import * as v6 from 'ai';
import * as v7 from 'ai-v7';
import { scheduleTools as scheduleAiSdk } from 'volley/ai-sdk';
import { scheduleTools as scheduleAgents } from 'volley/openai-agents';
import { z } from 'zod';
import * as agentsModel from './agents-model.ts';
import * as aiSdkModel from './ai-sdk-model.ts';

/** One response, described in no framework's terms. */
export interface Scene {
  /** Each takes `{ path, text }` unless it has a `schema`. */
  tools: Record<string, { execute: Function; schema?: z.ZodObject; needsApproval?: unknown }>;
  calls: [name: string, input: unknown][];
  /** Without it, the tools are not wrapped. */
  volley?: object;
  /** A hook that the framework awaits before it executes a call. */
  before?: (id: string) => unknown;
  context?: object;
  signal?: AbortSignal;
}

const schema = z.object({ path: z.string(), text: z.string() });

const mapValues = (object, fn) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, fn(value, name)]));

const aiSdk = (sdk, method: string) => async (scene: Scene) => {
  const own = mapValues(scene.tools, (tool) =>
    sdk.tool({
      inputSchema: tool.schema ?? schema,
      needsApproval: tool.needsApproval,
      execute: (input, { abortSignal }) => tool.execute(input, abortSignal),
    }),
  );
  const before = ({ toolCall }) => scene.before?.(toolCall.toolCallId);
  const result = await sdk[method]({
    model: aiSdkModel.modelCalling(scene.calls),
    prompt: 'Go',
    tools: scene.volley ? scheduleAiSdk(own, scene.volley) : own,
    abortSignal: scene.signal,
    ...(sdk === v6
      ? { experimental_onToolCallStart: before, experimental_context: scene.context }
      : { onToolExecutionStart: before, toolsContext: mapValues(own, () => scene.context) }),
  });
  const answers = (await result.content).filter(({ type }) => /^tool-(result|error)$/.test(type));
  return Object.fromEntries(
    answers.map(({ toolCallId, output, error }) => [toolCallId, error?.message ?? error ?? output]),
  );
};

const openaiAgents = (stream: boolean) => async (scene: Scene) => {
  const before = async ({ toolCall }) => {
    await scene.before?.(toolCall.callId);
    return { behavior: { type: 'allow' } };
  };
  const own = mapValues(scene.tools, (tool, name) =>
    agents.tool({
      name,
      description: name,
      parameters: tool.schema ?? schema,
      needsApproval: tool.needsApproval,
      inputGuardrails: scene.before && [{ name: 'before', run: before }],
      execute: (input, _run, details) => tool.execute(input, details.signal),
    }),
  );
  const agent = new agents.Agent({
    name: 'test',
    model: await agentsModel.modelCalling(scene.calls),
    tools: scene.volley ? scheduleAgents(own, scene.volley) : Object.values(own),
  });
  const result = await agents.run(agent, 'Go', {
    stream,
    context: scene.context,
    signal: scene.signal,
  });
  await result.completed;
  const answers = result.newItems.filter(({ type }) => type === 'tool_call_output_item');
  return Object.fromEntries(answers.map(({ rawItem, output }) => [rawItem.callId, output]));
};

/** Each plays a scene, and returns the outputs or error messages by call id. */
export const frameworks = Object.entries({
  'ai 6, generateText': aiSdk(v6, 'generateText'),
  'ai 6, streamText': aiSdk(v6, 'streamText'),
  'ai 7, generateText': aiSdk(v7, 'generateText'),
  'ai 7, streamText': aiSdk(v7, 'streamText'),
  '@openai/agents': openaiAgents(false),
  '@openai/agents, streamed': openaiAgents(true),
});
