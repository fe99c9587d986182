import Anthropic from '@anthropic-ai/sdk';
import { betaZodTool } from '@anthropic-ai/sdk/helpers/beta/zod';
import { API_KEY, INSTRUCTIONS, MAX_TURNS, type Runtime } from '../race/runtime.ts';
import { job } from './job.ts';

export default (({ url, tools }) => {
  const client = new Anthropic({ baseURL: url, apiKey: API_KEY, openTelemetry: false });
  const runnable = tools.map(({ name, description, execute }) =>
    betaZodTool({
      name,
      description,
      inputSchema: job,
      run: (args, context) => execute(args, context ?? {}),
    }),
  );
  const unsafe = new Set(tools.filter((tool) => !tool.readOnly).map((tool) => tool.name));
  return async (prompt, { signal, keep }) => {
    const runner = client.beta.messages.toolRunner(
      {
        model: 'loopback',
        max_tokens: 32_000,
        max_iterations: MAX_TURNS,
        system: INSTRUCTIONS,
        messages: [{ role: 'user', content: prompt }],
        tools: runnable,
        // Like the others, it sends the whole history: the loopback model stores none.
        thread: false,
        stream: true,
        runToolsEagerly: true,
      },
      { signal },
    );
    let answer = '';
    try {
      for await (const stream of runner) {
        // As its manual advises, calls with an effect wait for the end of the response.
        stream.on('contentBlock', (block) => {
          if (block.type === 'tool_use' && unsafe.has(block.name)) runner.deferToolCall(block);
        });
        const { content } = await stream.finalMessage();
        answer = content.map((block) => (block.type === 'text' ? block.text : '')).join('');
      }
      return answer;
    } finally {
      keep?.(runner.params.messages);
    }
  };
}) satisfies Runtime;
