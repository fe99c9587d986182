import { OpenAIResponsesModel, setTracingDisabled } from '@openai/agents';
import OpenAI from 'openai';
import { onTestFinished } from 'vitest';
import { loopbackServer } from 'volley/testing';

setTracingDisabled(true);

/** The SDK's own model, over HTTP. It sends each list of calls in turn, and then says "Done". */
export async function modelCalling(...turns: [name: string, input: unknown][][]) {
  const server = await loopbackServer({
    script: ({ turn }) =>
      turns[turn]?.map(([name, input], index) => ({
        id: `${'cde'[turn]}${index}`,
        name,
        arguments: input,
      })) ?? 'Done',
  });
  onTestFinished(server.close);
  return new OpenAIResponsesModel(new OpenAI({ apiKey: 'none', baseURL: server.url }), 'scripted');
}
