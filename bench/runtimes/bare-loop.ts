import OpenAI from 'openai';
import type { Response, ResponseInputItem } from 'openai/resources/responses/responses';
import {
  API_KEY,
  type Converse,
  INSTRUCTIONS,
  JOB_SCHEMA,
  MAX_TURNS,
  MODEL,
  type Setup,
} from '../race/runtime.ts';

/** The loop that people write by hand on the OpenAI SDK. It checks nothing and catches nothing. */
export function bareLoop(
  { url, tools }: Setup,
  { stream, parallel }: { stream: boolean; parallel: boolean },
): Converse {
  const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: API_KEY });
  const byName = new Map(tools.map((tool) => [tool.name, tool]));
  const settings = {
    model: MODEL,
    instructions: INSTRUCTIONS,
    store: false,
    tools: tools.map(({ name, description }) => ({
      type: 'function' as const,
      name,
      description,
      parameters: JOB_SCHEMA,
      strict: true,
    })),
  };

  async function respond(input: ResponseInputItem[], signal?: AbortSignal): Promise<Response> {
    if (!stream) return client.responses.create({ ...settings, input }, { signal });
    const events = await client.responses.create({ ...settings, input, stream }, { signal });
    let response: Response | undefined;
    for await (const event of events) if ('response' in event) response = event.response;
    if (!response) throw new Error('The stream had no response.');
    return response;
  }

  return async (prompt, { signal, keep }) => {
    const input: ResponseInputItem[] = [{ role: 'user', content: prompt }];
    keep?.(input);
    for (let turn = 0; turn < MAX_TURNS; turn++) {
      const { output } = await respond(input, signal);
      const calls = output.filter((item) => item.type === 'function_call');
      if (calls.length === 0) {
        const parts = output.flatMap((item) => (item.type === 'message' ? item.content : []));
        return parts.map((part) => (part.type === 'output_text' ? part.text : '')).join('');
      }
      const run = async (call: (typeof calls)[number]): Promise<ResponseInputItem> => ({
        type: 'function_call_output',
        call_id: call.call_id,
        output: await byName.get(call.name)!.execute(JSON.parse(call.arguments), { signal }),
      });
      input.push(...calls);
      if (parallel) input.push(...(await Promise.all(calls.map(run))));
      else for (const call of calls) input.push(await run(call));
    }
    throw new Error('Max turns reached');
  };
}
