import { Agent, type AgentTool } from '@earendil-works/pi-agent-core';
import type { Model } from '@earendil-works/pi-ai';
import { streamSimple } from '@earendil-works/pi-ai/api/openai-responses';
import {
  API_KEY,
  INSTRUCTIONS,
  type Job,
  JOB_SCHEMA,
  MODEL,
  type Runtime,
} from '../race/runtime.ts';

export default (({ url, tools }) => {
  const model: Model<'openai-responses'> = {
    id: MODEL,
    name: MODEL,
    api: 'openai-responses',
    provider: 'openai',
    baseUrl: `${url}/v1`,
    reasoning: false,
    input: ['text'],
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
    contextWindow: 10_000_000,
    maxTokens: 32_000,
  };
  const piTools = tools.map(({ name, description, writes, execute }): AgentTool => ({
    name,
    label: name,
    description,
    parameters: JOB_SCHEMA,
    executionMode: writes ? 'sequential' : 'parallel',
    execute: async (_id, args, signal) => ({
      content: [{ type: 'text', text: await execute(args as Job, { signal }) }],
      details: undefined,
    }),
  }));
  const gated = new Set(tools.filter((tool) => tool.needsApproval).map((tool) => tool.name));
  return async (prompt, { signal, keep }) => {
    // An `Agent` holds one conversation.
    const agent = new Agent({
      initialState: { systemPrompt: INSTRUCTIONS, model, tools: piTools },
      streamFn: (_model, context, options) => streamSimple(model, context, options),
      getApiKey: () => API_KEY,
      beforeToolCall:
        gated.size > 0 ? async ({ toolCall }) => ({ block: gated.has(toolCall.name) }) : undefined,
    });
    signal?.addEventListener('abort', () => agent.abort());
    await agent.prompt(prompt);
    const { messages, errorMessage } = agent.state;
    keep?.(messages);
    const last = messages.at(-1);
    if (errorMessage || last?.role !== 'assistant') throw new Error(errorMessage);
    return last.content.map((part) => (part.type === 'text' ? part.text : '')).join('');
  };
}) satisfies Runtime;
